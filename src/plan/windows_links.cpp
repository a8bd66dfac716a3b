// A PE file has no search path. Modules find their DLLs through folders that the Python loader adds, and a
// program finds them only beside itself.

#include "rocwheel/io/path.hpp"
#include "steps.hpp"

namespace rocwheel::plan {

void link_for_windows(const Planning& inputs, const Placement& placement, Plan& plan) {
  const Paths& paths = placement.binaries;
  const scan::Graph& graph = inputs.graph;
  const auto installed = [&](scan::NodeId id) { return inputs.artifact.installed_path(paths.at(id)); };
  const auto shipped = [&](const scan::Edge& edge) {
    return graph.ships(edge) && edge.need.link != scan::Link::companion;
  };
  std::map<scan::NodeId, Binary> binaries;
  for (const auto& [id, path] : paths) {
    Binary& binary = binaries[id] = {id, path};
    for (const scan::Edge& edge : graph.nodes[id].edges) {
      if (!edge.target || !shipped(edge)) continue;
      const std::string name = io::file_name(paths.at(*edge.target));
      if (io::lower(name) != io::lower(edge.need.name)) binary.change.renamed[edge.need.name] = name;
      binary.change.clear_load_flags = graph.nodes[id].binary->confines_search;
    }
  }
  for (const auto& [root, path] : paths) {
    const scan::Node& node = graph.nodes[root];
    const bool by_program = node.binary->is_program || !inputs.artifact.wheel;
    if (!node.is_root && !node.binary->is_program) continue;
    for (const scan::NodeId id : graph.closure(root, shipped)) {
      const std::string folder = io::parent_of(installed(id));
      const bool is_elsewhere = folder != io::parent_of(installed(root));
      if (is_elsewhere && by_program)
        add_once(binaries.at(id).copies, io::join_path(io::parent_of(path), io::file_name(installed(id))));
      if (is_elsewhere && !by_program) add_once(plan.loader.folders, folder);
      if (by_program) continue;
      // LoadLibrary by name does not search added folders, and System32's copy of the runtime would win.
      // A DLL that is already loaded is found by name whoever asks.
      for (const scan::Edge& edge : graph.nodes[id].edges) {
        if (!edge.target || !shipped(edge)) continue;
        const policy::Library* library = graph.nodes[*edge.target].decision.library;
        if (edge.need.link == scan::Link::needed && (library == nullptr || !library->windows_driver))
          continue;
        add_once(plan.loader.preloads, installed(*edge.target));
      }
    }
  }
  for (const scan::Edge& edge : graph.included) {
    if (edge.target && inputs.artifact.wheel)
      add_once(plan.loader.folders, io::parent_of(installed(*edge.target)));
  }
  for (auto& [id, binary] : binaries) plan.binaries.push_back(std::move(binary));
}

}  // namespace rocwheel::plan
