#pragma once

// One process, as the loader would fill it: breadth first, and a name that is already loaded is not searched
// for again.

#include <deque>
#include <set>
#include <tuple>
#include <unordered_map>

#include "scan/loader/graph_builder.hpp"

namespace rocwheel::scan {

/// What all the processes of one scan share.
struct Survey {
  /// How one need of one file came out.
  struct Binding {
    std::string name;  ///< Folded.
    std::optional<NodeId> target = {};
    Location origin = {};   ///< Of the target.
    bool searched = false;  ///< If not, the name was already loaded, and a search might find anything.
  };
  /// A file, the folder that it was found in, and the folders that it inherits.
  using Situation = std::tuple<NodeId, Location, std::size_t>;

  const ScanContext& context;
  Finder finder;
  GraphBuilder builder;
  std::set<NodeId> loaded_anywhere = {};
  /// Many roots load the same files, and a search in the same situation has the same result.
  std::map<Situation, std::vector<Binding>> bindings = {};
  std::map<std::tuple<std::size_t, Location, Strings>, std::size_t> inherited_searches = {};
  std::uint64_t edges_resolved = 0;
};

class Process {
 public:
  explicit Process(Survey& survey) : survey_(survey) {}

  [[nodiscard]] Survey& survey() const { return survey_; }
  /// In load order. References stay valid as more are loaded.
  [[nodiscard]] const std::deque<Loaded>& files() const { return files_; }
  [[nodiscard]] const Loaded* find_loaded(const std::string& name) const;
  /// A loaded library that differs from `name` in its version at most.
  [[nodiscard]] const Loaded* find_same_stem(const std::string& name) const;

  /// The names that match a glob. Of a library that is there in several versions, the first is the one for
  /// the artifact's HIP, or else the newest.
  [[nodiscard]] Strings match(const Loaded& requester, const std::string& pattern) const;

  /// Adds the file alone, unless it is there already.
  const Loaded& load(NodeId node, const Location& origin, const Loaded* parent);
  /// Loads what `file` links, and records those edges.
  void link(const Loaded& file);
  /// Loads the library that `edge` asks for, and returns the edge with its result.
  Edge resolve(const Loaded& requester, Edge edge);

 private:
  bool repeat(const Loaded& file, const Survey::Binding& binding);
  Edge bind(const Loaded& requester, Edge edge);
  const Loaded* search(const Loaded& requester, Edge& edge);
  std::size_t inherited_search_below(const Loaded* parent, const Location& origin, const Binary& binary);

  Survey& survey_;
  std::deque<Loaded> files_;
  std::unordered_map<std::string, const Loaded*> by_name_;  ///< Every name that a loaded file answers to.
  std::unordered_map<NodeId, const Loaded*> by_node_;
};

}  // namespace rocwheel::scan
