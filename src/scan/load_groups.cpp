#include "load_groups.hpp"

namespace rocwheel::scan {
namespace {

LoadGroup close_over_shipped(const Graph& graph, std::vector<NodeId> pending) {
  LoadGroup group(pending.begin(), pending.end());
  while (!pending.empty()) {
    const NodeId id = pending.back();
    pending.pop_back();
    for (const Edge& edge : graph.nodes[id].edges) {
      if (edge.target && graph.ships(edge) && group.insert(*edge.target).second)
        pending.push_back(*edge.target);
    }
  }
  return group;
}

}  // namespace

LoadGroup list_core(const Graph& graph) {
  std::vector<NodeId> starts;
  for (NodeId id = 0; id < graph.nodes.size(); ++id) {
    const Node& node = graph.nodes[id];
    if (node.shipped && (graph.back_ends.empty() || (node.is_own() && !node.back_end))) starts.push_back(id);
  }
  for (const Edge& edge : graph.included) {
    if (edge.target && graph.nodes[*edge.target].shipped) starts.push_back(*edge.target);
  }
  return close_over_shipped(graph, std::move(starts));
}

LoadGroup list_reached(const Graph& graph, const BackEnd& back_end) {
  return close_over_shipped(graph, back_end.nodes);
}

std::vector<LoadGroup> list_load_groups(const Graph& graph) {
  const LoadGroup core = list_core(graph);
  std::vector<LoadGroup> groups;
  for (const BackEnd& back_end : graph.back_ends) {
    if (back_end.vendor == BackEnd::Vendor::rocm)
      groups.emplace_back(core).merge(list_reached(graph, back_end));
  }
  return groups.empty() ? std::vector{core} : groups;
}

}  // namespace rocwheel::scan
