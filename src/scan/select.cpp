#include <utility>

#include "rocwheel/scan/graph.hpp"

namespace rocwheel::scan {

Graph select(Graph graph) {
  std::vector<NodeId> pending;
  const auto ship = [&](NodeId id) {
    if (!std::exchange(graph.nodes[id].shipped, true)) pending.push_back(id);
  };
  for (NodeId id = 0; id < graph.nodes.size(); ++id) {
    if (graph.nodes[id].is_own()) ship(id);
  }
  for (const Edge& edge : graph.included) {
    if (edge.target) ship(*edge.target);
  }
  while (!pending.empty()) {
    const NodeId id = pending.back();
    pending.pop_back();
    for (const Edge& edge : graph.nodes[id].edges) {
      if (edge.target && edge.decision.action == policy::Action::vendor) ship(*edge.target);
    }
  }
  for (Node& node : graph.nodes) {
    if (!node.shipped) node.data.clear();  // Data goes where its library goes.
  }
  return graph;
}

}  // namespace rocwheel::scan
