#include "openers.hpp"

#include <set>

#include "rocwheel/io/path.hpp"

namespace rocwheel::scan {
namespace {

bool imports_dlopen(const Binary& binary) {
  bool found = false;
  for_each_symbol(binary, [&](const Symbol& symbol) {
    found = found || (!symbol.defined && (symbol.name == "dlopen" || symbol.name == "dlmopen"));
  });
  return found;
}

/// The artifact's binaries, and those that come along for them and not for ROCm.
std::set<NodeId> list_project_files(const Graph& graph) {
  const auto stays_in_project = [&](const Edge& edge) {
    return edge.decision.action == policy::Action::vendor && !edge.decision.is_rocm();
  };
  std::set<NodeId> files;
  for (NodeId id = 0; id < graph.nodes.size(); ++id) {
    if (!graph.nodes[id].is_own() || files.contains(id)) continue;
    for (const NodeId reached : graph.closure(id, stays_in_project)) files.insert(reached);
  }
  return files;
}

/// The words, in lower case, of the Python files that can open a library.
std::set<std::string> list_words_beside_ctypes(const archive::Artifact& artifact) {
  std::set<std::string> words;
  for (const archive::Member& member : artifact.members) {
    if (member.type != archive::Member::Type::file || !member.path.ends_with(".py")) continue;
    const std::string source = io::lower(member.content->peek(0, 16 * io::kMiB));
    if (!io::contains(source, "ctypes") && !io::contains(source, "cffi")) continue;
    for (std::string& word : io::words(source, " \t\r\n\"'.,:/(){}[]%")) words.insert(std::move(word));
  }
  return words;
}

}  // namespace

Strings list_usual_names(const Graph& graph, NodeId library) {
  const Node& node = graph.nodes[library];
  Strings names;
  if (node.is_own() || node.lacks_exports || !node.companion_path.empty()) return names;
  for (const Edge& edge : graph.included) {
    if (edge.target == library && edge.required) add_once(names, io::file_name(edge.need.name));
  }
  const std::string& name = io::is_plain_name(node.binary->soname) ? node.binary->soname : node.name;
  if (node.decision.is_rocm()) add_once(names, name);
  if (node.decision.is_rocm() && io::contains(name, ".so."))
    add_once(names, name.substr(0, name.find(".so.") + 3));
  return names;
}

void find_openers(const ScanContext& context, Graph& graph) {
  const std::vector<bool> shipped = list_shipped(graph);
  std::vector<NodeId> libraries;
  for (NodeId id = 0; id < graph.nodes.size() && !graph.is_windows(); ++id) {
    if (shipped[id] && !list_usual_names(graph, id).empty()) libraries.push_back(id);
  }
  if (libraries.empty()) return;
  for (const NodeId id : list_project_files(graph))
    graph.nodes[id].calls_dlopen = imports_dlopen(*graph.nodes[id].binary);
  const std::set<std::string> words = list_words_beside_ctypes(context.artifact);
  for (const NodeId id : libraries) {
    const std::string stem = policy::stem_of(graph.nodes[id].name);
    graph.nodes[id].is_named_in_python =
        graph.nodes[id].decision.is_rocm() && (words.contains(stem) || words.contains("lib" + stem));
  }
}

}  // namespace rocwheel::scan
