#include "scan/python/openers.hpp"

namespace rocwheel::scan {
namespace {

/// The artifact's binaries, and those that come along for them and not for ROCm.
std::set<NodeId> list_project_files(const Graph& graph) {
  const auto stays_in_project = [&](const Edge& edge) {
    return edge.decision.action == policy::Action::vendor && !edge.decision.is_rocm();
  };
  return graph.reach(graph.ids_where(&Node::is_own), stays_in_project);
}

/// The words, in lower case, of the Python files that can open a library.
std::map<std::string, PythonOpener> list_words_beside_openers(const archive::Artifact& artifact) {
  std::map<std::string, PythonOpener> words;
  for (const archive::Member& member : artifact.members) {
    if (member.type != archive::Member::Type::file || !member.path.ends_with(".py")) continue;
    const std::string source = io::lower(member.content->peek(0, 16 * io::kMiB));
    const bool uses_cffi = io::contains(source, "cffi");
    if (!uses_cffi && !io::contains(source, "ctypes")) continue;
    for (const std::string& word : io::words(source, " \t\r\n\"'.,:/(){}[]%"))
      words[word] = std::max(words[word], uses_cffi ? PythonOpener::cffi : PythonOpener::ctypes);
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
  const std::string& name = node.usual_name();
  if (node.decision.is_rocm()) add_once(names, name);
  if (node.decision.is_rocm() && io::contains(name, ".so."))
    add_once(names, name.substr(0, name.find(".so.") + 3));
  return names;
}

void find_openers(const ScanContext& context, Graph& graph) {
  if (graph.is_windows()) return;
  std::vector<NodeId> libraries;
  for (const NodeId id : list_shipped(graph)) {
    Node& node = graph.nodes[id];
    if (!list_usual_names(graph, id).empty()) libraries.push_back(id);
    if (node.seeks_own_name()) node.iterates_loaded_files = imports_any(*node.binary, {"dl_iterate_phdr"});
  }
  if (libraries.empty()) return;
  for (const NodeId id : list_project_files(graph))
    graph.nodes[id].calls_dlopen = imports_any(*graph.nodes[id].binary, {"dlopen", "dlmopen"});
  std::map<std::string, PythonOpener> words = list_words_beside_openers(context.artifact);
  for (const NodeId id : libraries) {
    const std::string stem = policy::stem_of(graph.nodes[id].name);
    if (graph.nodes[id].decision.is_rocm())
      graph.nodes[id].python_opener = std::max(words[stem], words["lib" + stem]);
  }
}

}  // namespace rocwheel::scan
