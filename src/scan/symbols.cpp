#include "scan/symbols.hpp"

#include <cxxabi.h>

#include <set>
#include <unordered_map>

#include "policy/platforms.hpp"

namespace rocwheel::scan {
namespace {

struct Import {
  NodeId node;
  std::string name, library;
};

std::string demangle(const std::string& name) {
  if (!name.starts_with("_Z") || name.size() > 1024) return name;
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
  return text ? text.get() : name;
}

/// What the libraries that were not found could be hiding.
enum class Blindness : std::uint8_t { none, c_and_rocm, anything };

Blindness blindness_of(const Graph& graph) {
  Blindness worst = graph.interpreter_libraries ? Blindness::none : Blindness::anything;
  for (const Node& node : graph.nodes) {
    for (const Edge& edge : node.edges) {
      if (edge.target || !edge.required || edge.need.link != Link::needed ||
          edge.decision.action == policy::Action::drop)
        continue;
      const bool is_c_library = edge.decision.action == policy::Action::system &&
                                !has(policy::platforms().compiler_runtimes, edge.need.name);
      worst = std::max(worst,
                       is_c_library || edge.decision.is_rocm() ? Blindness::c_and_rocm : Blindness::anything);
    }
  }
  return worst;
}

bool could_be_rocms(const std::string& name, const policy::Policy& policy) {
  if (!name.starts_with("_Z")) return true;  // A C name says nothing of its library.
  // Look at the outermost name, which in a mangled one follows the first length.
  const std::size_t start = name.find_first_not_of("0123456789", name.find_first_of("0123456789"));
  const std::string outermost = start == std::string::npos ? "" : name.substr(start);
  return std::ranges::any_of(policy.rocm_namespaces, [&](const std::string& prefix) {
    return outermost.starts_with(prefix) || demangle(name).starts_with(prefix);
  });
}

const Edge* edge_named(const Node& node, std::string_view library) {
  return find_by(node.edges, io::lower(library), [](const Edge& edge) { return io::lower(edge.need.name); });
}

std::vector<Import> list_imports(const Graph& graph, const policy::Policy& policy) {
  const Blindness blindness = blindness_of(graph);
  std::vector<Import> imports;
  for (const Node& node : graph.nodes) {
    // A distribution's ELF libraries are consistent. DLLs from several folders often are not.
    if (!node.is_own() && (!node.shipped || graph.format != Format::pe)) continue;
    if (graph.is_left_alone(node)) continue;
    for_each_symbol(*node.binary, [&](const Symbol& symbol) {
      const std::string name(symbol.defined || symbol.weak ? "" : symbol.name);
      if (name.empty() || io::matches_any(policy::platforms().interpreter_symbols, name)) return;
      if (!symbol.library.empty()) {
        // This machine's system libraries may be older than the user's. The tag covers those.
        const Edge* edge = edge_named(node, symbol.library);
        if (edge == nullptr || !edge->target || edge->decision.action == policy::Action::system) return;
      } else if (blindness == Blindness::anything ||
                 (blindness == Blindness::c_and_rocm && could_be_rocms(name, policy))) {
        return;
      }
      imports.push_back({node.id, name, std::string(symbol.library)});
    });
  }
  return imports;
}

std::vector<Unresolved> find_missing_versions(const Graph& graph) {
  std::vector<Unresolved> missing;
  std::map<NodeId, Strings> defined;
  graph.for_each_shipped_edge([&](const Node& node, const Edge& edge) {
    if (!edge.target || !graph.ships(edge) || edge.need.versions.empty()) return;
    const auto [versions, is_new] = defined.try_emplace(*edge.target);
    if (is_new) versions->second = defined_versions(*graph.nodes[*edge.target].binary);
    Strings names = edge.need.versions;
    std::erase_if(names, [&, &have = versions->second](const std::string& name) {
      return have.empty() || has(have, name);
    });
    if (!names.empty()) missing.push_back({node.id, edge.need.name, names});
  });
  return missing;
}

}  // namespace

SymbolReport check_symbols(const Graph& graph, const policy::Policy& policy) {
  const std::vector<Import> imports = list_imports(graph, policy);
  // Only the wanted names are held in memory. The libraries' far longer lists stream past them.
  std::unordered_map<std::string_view, std::set<NodeId>> definers;
  for (const Import& import : imports) definers.try_emplace(import.name);
  std::set<std::string_view> removed;
  for (NodeId id = 0; id < graph.nodes.size() && !imports.empty(); ++id) {
    for_each_symbol(*graph.nodes[id].binary, [&](const Symbol& symbol) {
      const auto wanted = symbol.defined || symbol.weak ? definers.find(symbol.name) : definers.end();
      if (wanted == definers.end()) return;
      if (symbol.defined) wanted->second.insert(id);
      if (!symbol.defined && !graph.nodes[id].shipped) removed.insert(wanted->first);
    });
  }
  std::set<std::string_view> in_interpreter;
  for (const auto& library :
       graph.interpreter_libraries.value_or(std::vector<std::shared_ptr<const Binary>>{})) {
    for_each_symbol(*library, [&](const Symbol& symbol) {
      const auto wanted = symbol.defined ? definers.find(symbol.name) : definers.end();
      if (wanted != definers.end()) in_interpreter.insert(wanted->first);
    });
  }
  std::map<std::pair<NodeId, std::string>, Unresolved> missing;
  for (const Import& import : imports) {
    if (in_interpreter.contains(import.name) && !graph.nodes[import.node].binary->is_program) continue;
    const std::set<NodeId>& from = definers.at(import.name);
    // An ELF symbol may come from any file in the process, a PE symbol only from the DLL that is named.
    const Edge* edge = graph.is_windows() ? edge_named(graph.nodes[import.node], import.library) : nullptr;
    const bool found = edge != nullptr && edge->target ? from.contains(*edge->target) : !from.empty();
    if (found) continue;
    Unresolved& entry =
        missing.try_emplace({import.node, import.library}, Unresolved{import.node, import.library})
            .first->second;
    entry.names.push_back(demangle(import.name));
    if (removed.contains(import.name)) entry.removed.push_back(import.name);
  }
  return {values_of(missing), find_missing_versions(graph)};
}

}  // namespace rocwheel::scan
