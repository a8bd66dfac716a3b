#pragma once

// The graph while it grows: one node for each file, and one edge for each need, however many roots meet it.

#include <set>

#include "scan/loader/finder.hpp"

namespace rocwheel::scan {

class GraphBuilder {
 public:
  /// It starts with the artifact's own binaries.
  GraphBuilder(const ScanContext& context, const Finder& finder);

  [[nodiscard]] Graph& graph() { return graph_; }
  /// The reference lasts until the next node is added.
  [[nodiscard]] Node& node(NodeId id) { return graph_.nodes[id]; }

  NodeId node_for(const Found& found, const std::string& name);
  void record(NodeId node, Edge edge);

  /// What the policy says of a name, and of the file that was found under it if there is one.
  const policy::Decision& decide(const std::string& name, std::optional<NodeId> found = std::nullopt);

 private:
  void add_own_binaries();
  std::optional<Install> install_of(const Location& location);

  const ScanContext& context_;
  const Finder& finder_;
  Graph graph_;
  std::map<Location, NodeId> ids_;
  std::map<std::string, std::optional<Install>> install_by_folder_;
  std::map<std::pair<std::string, std::optional<NodeId>>, policy::Decision> decisions_;
};

}  // namespace rocwheel::scan
