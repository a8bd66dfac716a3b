#include "scan/compatibility.hpp"

#include <limits>

namespace rocwheel::scan {
namespace {

constexpr unsigned kNoTag = std::numeric_limits<unsigned>::max();

struct Demand {
  unsigned tag = 0;
  const Node* node = nullptr;
  std::string what, version;

  void raise(unsigned other, const Node& by, const std::string& cause,
             const std::string& symbol_version = "") {
    if (other > tag) *this = {other, &by, cause, symbol_version};
  }
};

void check_symbols(const Node& node, const Strings& system_libraries, Compatibility& result, Demand& demand) {
  const policy::Platforms& facts = policy::platforms();
  std::vector<std::pair<const policy::Platforms::Symbols*, std::string>> watched;
  for (const auto& entry : facts.symbols) {
    const auto library = std::ranges::find_first_of(entry.libraries, system_libraries);
    if (library != entry.libraries.end()) watched.emplace_back(&entry, *library);
  }
  for_each_symbol(*node.binary, [&](const Symbol& symbol) {
    if (symbol.defined || symbol.weak) return;
    const std::string name(symbol.name);
    if (io::matches_any(facts.unportable_symbols, name)) {
      add_once(result.unportable_symbols, name);
      demand.raise(kNoTag, node, name);
    }
    for (const auto& [entry, library] : watched) {
      if (!io::matches_any(entry->names, name)) continue;
      result.risky_symbols[library][name] = entry->tag;
      demand.raise(entry->tag == 0 ? kNoTag : entry->tag, node, fmt::format("{} from {}", name, library));
    }
  });
}

std::string name_a_symbol(const Demand& demand) {
  std::string text = demand.what;
  if (demand.version.empty()) return text;
  for_each_symbol(*demand.node->binary, [&](const Symbol& symbol) {
    if (text == demand.what && symbol.version == demand.version)
      text = fmt::format("{}@{}", symbol.name, symbol.version);
  });
  return text;
}

policy::PlatformTag tag_of(const Graph& graph, unsigned minor) {
  if (minor == kNoTag) return {"linux", {}, graph.architecture};
  // musl has no symbol versions to go by. Every maintained distribution has 1.2.
  if (graph.libc == "musl") return {"musllinux", {1, 2}, graph.architecture};
  return {"manylinux", {2, minor}, graph.architecture};
}

}  // namespace

std::string Compatibility::reason() const {
  return forced_by.empty() ? "" : fmt::format("{} needs {}", forced_by_file, forced_by);
}

Compatibility assess(const Graph& graph) {
  Compatibility result;
  if (graph.is_windows() || graph.architecture.empty()) {
    result.tag = result.versions_tag = {graph.architecture.empty() ? "any" : graph.architecture};
    return result;
  }
  const policy::Platforms& facts = policy::platforms();
  const auto first = facts.architectures.find(graph.architecture);
  Demand by_versions{first == facts.architectures.end() ? kNoTag : first->second};
  Demand by_others = by_versions;
  for (const Node& node : graph.nodes) {
    // Another vendor's stack sets the oldest system for its own back end.
    if (!node.shipped || graph.is_left_alone(node)) continue;
    Strings system_libraries;
    for (const Edge& edge : node.edges) {
      if (edge.decision.action != policy::Action::system || edge.need.link != Link::needed ||
          graph.ships(edge))
        continue;
      const std::string name = graph.outside_name(edge);
      system_libraries.push_back(name);
      if (facts.libraries.contains(name)) by_others.raise(facts.libraries.at(name), node, name);
      for (const std::string& version : edge.need.versions) {
        add_once(result.versions[name], version);
        // Every glibc's loader has the private version that its own libraries use.
        const bool of_loader = io::matches_any(facts.loaders, name) && version == "GLIBC_PRIVATE";
        if (graph.libc == "musl" || of_loader) continue;
        by_versions.raise(facts.tag_for_version(version, graph.architecture).value_or(kNoTag), node, version,
                          version);
      }
    }
    check_symbols(node, system_libraries, result, by_others);
    if (node.binary->isa_level > result.isa_level) {
      result.isa_level = node.binary->isa_level;
      result.isa_file = node.label();
    }
  }
  const Demand& worst = by_others.tag > by_versions.tag ? by_others : by_versions;
  result.versions_tag = tag_of(graph, by_versions.tag);
  result.tag = tag_of(graph, worst.tag);
  if (worst.node != nullptr) {
    result.forced_by_file = worst.node->label();
    result.forced_by = name_a_symbol(worst);
  }
  return result;
}

Compatibility assess_own(Graph graph) {
  for (Node& node : graph.nodes) node.shipped = node.shipped && node.is_own();
  return assess(graph);
}

}  // namespace rocwheel::scan
