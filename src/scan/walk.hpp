#pragma once

// Builds the graph by playing the loader: each root is loaded into a process of its own, breadth first, and
// a name that is already loaded there is not searched for again. Then come the catalogue's hidden edges.

#include <deque>
#include <map>
#include <set>

#include "finder.hpp"

namespace rocwheel::scan {

class Walk {
 public:
  Walk(Tree& tree, const Inventory& inventory, const Loader& loader, Finder& finder, const Options& options,
       const policy::Policy& policy, std::vector<Install> installs);

  Graph run();

 private:
  struct Process {
    std::deque<Loaded> files;                      ///< In load order.
    std::map<std::string, const Loaded*> by_name;  ///< Every name that a loaded file answers to.
    std::map<NodeId, const Loaded*> by_node;
  };

  NodeId node_for(const Found& found, const std::string& name);
  std::optional<Install> install_of(const Location& location);
  [[nodiscard]] policy::Decision decide(const std::string& name, const Node* found) const;
  [[nodiscard]] io::Version stated_release(const Node& node) const;
  [[nodiscard]] io::Version release_of(const Node& node) const;

  void load_root(NodeId root, const Location& origin);
  const Loaded& load(Process& process, NodeId node, const Location& origin, const Loaded* parent);
  void finish_loading(Process& process, std::size_t from);
  Edge resolve(Process& process, const Loaded& requester, Edge edge);
  void record(NodeId node, Edge edge);

  void follow_dlopens(Process& process, const Loaded& file);
  Strings names_opened(const Loaded& file, const policy::Dlopen& hidden);
  void follow_mentions(Process& process, const Loaded& file);
  [[nodiscard]] bool is_at_hand(const Process& process, const std::string& name) const;
  void follow_companions(Process& process, const Loaded& file);
  void follow_includes();
  void mark_shipped();
  [[nodiscard]] unsigned hip_major_of(const io::Version& release) const;
  void settle_release();
  void pass_over_other_releases();

  Tree& tree_;
  const Inventory& inventory_;
  const Loader& loader_;
  Finder& finder_;
  const Options& options_;
  const policy::Policy& policy_;
  std::vector<Install> installs_;
  Graph graph_;
  std::map<Location, NodeId> ids_;
  std::set<NodeId> visited_;
  std::map<std::string, std::optional<Install>> install_by_folder_;
  std::uint64_t edges_ = 0;
};

}  // namespace rocwheel::scan
