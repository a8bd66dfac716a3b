#include "rocwheel/scan/graph.hpp"

namespace rocwheel::scan {

std::vector<bool> list_shipped(const Graph& graph) {
  std::vector<bool> shipped(graph.nodes.size());
  std::vector<NodeId> pending;
  const auto ship = [&](NodeId id) {
    if (!shipped[id]) pending.push_back(id);
    shipped[id] = true;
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
  return shipped;
}

Graph select(Graph graph) {
  const std::vector<bool> shipped = list_shipped(graph);
  for (NodeId id = 0; id < graph.nodes.size(); ++id) {
    Node& node = graph.nodes[id];
    node.shipped = shipped[id];
    if (!node.shipped) node.data.clear();  // Data goes where its library goes.
  }
  return graph;
}

}  // namespace rocwheel::scan
