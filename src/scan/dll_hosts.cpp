#include "dll_hosts.hpp"

#include <map>

#include "rocwheel/io/path.hpp"

namespace rocwheel::scan {

std::vector<DllHost> list_dll_hosts(const Graph& graph) {
  // What ROCm's libraries open is in the catalogue.
  const auto stays_in_project = [&](const Edge& edge) {
    return graph.ships(edge) && !edge.decision.is_rocm();
  };
  std::map<std::string, DllHost> by_folder;
  for (NodeId id = 0; id < graph.nodes.size(); ++id) {
    const Node& program = graph.nodes[id];
    if (!program.is_own() || !program.binary->is_program || !program.companion_path.empty()) continue;
    for (const NodeId file : graph.closure(id, stays_in_project)) {
      const DllOpening& own = graph.nodes[file].binary->dll_opening;
      DllOpening& all =
          by_folder.try_emplace(io::parent_of(program.location.path), DllHost{id, {}}).first->second.opening;
      all = {all.opens || own.opens, all.has_flags || own.has_flags, all.adds_folders || own.adds_folders};
    }
  }
  std::vector<DllHost> hosts;
  for (const auto& [folder, host] : by_folder) {
    if (host.opening.opens) hosts.push_back(host);
  }
  return hosts;
}

std::vector<DllHost> choose_hosts(const Graph& graph, std::vector<DllHost> hosts, const Node& plug_in) {
  for (const DllHost& host : hosts) {
    if (io::parent_of(graph.nodes[host.program].location.path) == io::parent_of(plug_in.location.path))
      return {host};
  }
  return hosts;
}

}  // namespace rocwheel::scan
