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
  /// What it had before and after its device code, before that was pruned. None if it has no device code.
  std::vector<io::SourcePtr> host_code = {};
  /// In a set, a library has one name in all device wheels. It is derived from this, and not from
  /// `name_seed`.
  std::string shared_seed = {};
  bool shaken = false;
  /// A library reads the data beside it, so two packages may share it under one name only if that is the
  /// same.
  std::string data_seed = {};
};

using Prepared = std::map<scan::NodeId, PreparedFile>;

/// The warning for a file that has an obstacle.
std::string explain_obstacle(const scan::Node& node, const PreparedFile& file);

/// The files whose content goes into some vendored library's name: those libraries and all that they need.
std::set<scan::NodeId> list_named_by_content(const scan::Graph& graph);

/// Whether a shipped file has device code, or needs one of ROCm's libraries.
bool holds_rocm_work(const scan::Graph& graph);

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

/// Where one install of a split set has its vendored libraries. All is empty for a whole artifact.
struct SetFolders {
  std::string runtime = {};
  std::string device = {};  ///< For `device_files`, as they are for `gpus`.
  gpu::Choices gpus = {};
  std::set<scan::NodeId> device_files = {};
  struct Device {
    std::string label, folder;
    Strings gpus;
  };
  std::vector<Device> all_devices =
      {};  ///< Any of these may be what the user has installed in place of `device`.
};

/// The member that each shipped binary becomes.
using Paths = std::map<scan::NodeId, std::string>;

/// The path of every file that one user installs.
struct Placement {
  SetFolders set = {};
  std::string libs_folder = {};
  Paths binaries = {};
  std::vector<Data> data = {};
  std::vector<Launcher> launchers = {};
  std::map<std::string, std::string> variables = {};  ///< What each of the policy's [environment] names.
  Strings dropped_members = {};
  Strings warnings = {};
  std::vector<PrunedFile> pruned_files = {};
  std::map<scan::NodeId, Strings> copies = {};  ///< The further places of a binary.
};

Placement place(const Planning& inputs, SetFolders set = {});

/// How a main wheel asks for the other wheels of its set, and what its import does about the GPU.
struct SetLinks {
  Strings requirements = {};
  std::map<std::string, Strings> extras = {};
  bool has_chooser = false;
  bool has_several_devices = false;
  /// For a split application: what its own binaries link, so that they run only with their own add-ons.
  struct Guard {
    std::string path;
    std::string symbol = {};  ///< On Windows, what they import from it.
    std::set<scan::NodeId> users = {};
  };
  Guard guard = {};
  bool is_pruned = false;  ///< By this repair, or by an earlier one.
};

Plan plan_output(const Planning& inputs, const Placement& placement, const SetLinks& links = {});

/// The part of a plan that writes the paths which `keep` accepts.
Plan select_paths(Plan plan, const std::function<bool(const std::string&)>& keep);

}  // namespace rocwheel::plan
