#pragma once

// The graph while it grows: one node for each file, and one edge for each need, however many roots meet it.

#include "scan/loader/finder.hpp"

namespace rocwheel::scan {

class GraphBuilder {
 public:
  /// It starts with the artifact's own binaries.
  explicit GraphBuilder(const ScanContext& context);

  [[nodiscard]] Graph& graph() { return graph_; }
  /// The reference lasts until the next node is added.
  [[nodiscard]] Node& node(NodeId id) { return graph_.nodes[id]; }

  NodeId node_for(const Found& found, const std::string& name);
  void record(NodeId node, Edge edge);

  /// What the policy says of a name, and of the file that was found under it if there is one.
  const policy::Decision& decide(const std::string& name, std::optional<NodeId> found = std::nullopt);

  /// The major of HIP that a library goes with, by its name or else by its needs; 0 if neither tells.
  [[nodiscard]] unsigned hip_major_of(const std::string& name, const Binary& binary) const;
  /// The same for the artifact, by the files that are known so far, or else for the ROCm that holds a file.
  unsigned wanted_hip_major(const Location& file);

 private:
  /// Two roots can resolve one need differently. Whether the later result is the one to keep.
  [[nodiscard]] bool supersedes(const Edge& later, const Edge& earlier) const;
  unsigned linked_hip_major();
  void choose_release(Node& node);
  void add_own_binaries();
  std::optional<Install> install_of(const Location& location);

  const ScanContext& context_;
  Graph graph_;
  std::map<Location, NodeId> ids_;
  unsigned linked_hip_major_ = 0;
  std::size_t nodes_asked_ = 0;                                       ///< For that major.
  std::map<std::pair<std::string, unsigned>, io::Version> releases_;  ///< By an install's root, and a major.
  std::map<std::string, std::optional<Install>> install_by_folder_;
  std::map<std::pair<std::string, std::optional<NodeId>>, policy::Decision> decisions_;
};

}  // namespace rocwheel::scan
