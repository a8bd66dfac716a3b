#pragma once

// Planning from values alone: nothing here reads a file.

#include <set>

#include "rocwheel/plan/plan.hpp"

namespace rocwheel::plan {

/// A shipped binary after stripping and pruning, and before its names are edited.
struct PreparedFile {
  io::SourcePtr content;
  std::string fingerprint = {};  ///< Of `content`. Only for the files that `list_named_by_content` gives.
  /// What a vendored name is derived from: the fingerprint, or the one that an earlier repair used.
  std::string name_seed = {};
  bool stripped = false;
  bool pruned = false;
  std::string obstacle = {};  ///< Why device code that is not wanted had to stay.
};

using Prepared = std::map<scan::NodeId, PreparedFile>;

/// The warning for a file that has an obstacle.
std::string explain_obstacle(const scan::Node& node, const PreparedFile& file);

/// The files whose content goes into some vendored library's name: those libraries and all that they need.
std::set<scan::NodeId> list_named_by_content(const scan::Graph& graph);

/// What a wheel's own text files say.
struct Declarations {
  Strings requirements;                   ///< Its Requires-Dist lines.
  std::set<std::string> namespace_inits;  ///< The __init__.py members that only declare a namespace.
};

Declarations read_declarations(const archive::Artifact& artifact,
                               const std::function<bool(const archive::Member&)>& declares_namespace);

struct Planning {
  const archive::Artifact& artifact;
  const Declarations& declarations;
  const scan::Graph& graph;
  const policy::Policy& policy;
  const scan::Compatibility& compatibility;
  const Options& options;
  const Prepared& files;
};

Plan plan_output(const Planning& inputs);

}  // namespace rocwheel::plan
