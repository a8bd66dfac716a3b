#pragma once

// Every name, path and edit of a repair, settled before the first byte is written.

#include <set>

#include "policy/requirement.hpp"
#include "scan/compatibility.hpp"

namespace rocwheel::plan {

struct Options : api::PlanOptions {
  gpu::Choices gpus;
};

/// An edit in terms that suit both ELF and PE. What is left empty stays as it is.
struct Change {
  std::string soname;
  std::map<std::string, std::string> renamed;
  Strings dropped;
  std::optional<Strings> search_path;
  bool as_runpath = false;
  bool clear_execstack = false;
  bool clear_load_flags = false;
  Strings added = {};                                       ///< Libraries that it is to need too.
  std::map<std::string, std::string> renamed_imports = {};  ///< Of an ELF file's functions.
  std::string added_import = {};  ///< What a PE file is to import from the one library in `added`.
  std::string interpreter = {};

  bool operator==(const Change&) const = default;
};

struct Binary {
  scan::NodeId node;
  std::string path;  ///< Its member in the output.
  Change change = {};
  Strings copies = {};  ///< Further members with the same content, beside Windows programs.
  bool stripped = false;
  std::optional<std::uint64_t> pruned_size = {};  ///< Set if device code was dropped from it.
  bool shaken = false;                            ///< It has lost what the artifact cannot reach.
};

/// A tiny library that gives a second name to another.
struct Forwarder {
  std::string path;
  scan::NodeId node;
  std::string target, search_path;
  std::string reason;
};

struct Data {
  std::string path;
  std::optional<scan::NodeId> owner;  ///< Its library; nothing for a file that the user added.
  const scan::DataFile* file;
  std::string source = {};  ///< What the user named.
};

/// A bundle in a file of its own, which keeps its code for these GPUs only.
struct PrunedFile {
  const scan::DeviceFile* file;
  gpu::Choices gpus;
};

/// A Python script that takes the place of a program which had to move next to its libraries.
struct Launcher {
  std::string path, program;
};

struct GeneratedFile {
  std::string path, content;
  std::optional<scan::NodeId> owner = {};  ///< The library that it goes with, if there is one.
};

struct External {
  std::string name;
  policy::Decision decision;
};

/// What the Python code that runs ahead of the extension modules has to do.
struct Loader {
  struct Library {
    std::string name, package;
    bool required;
    Strings modules = {};  ///< The extension modules that do not load without it.
    Strings files = {};    ///< Those of `libraries` and `preloads` that do not.
  };
  struct Borrowed {
    policy::Provider provider;
    std::vector<Library> libraries;  ///< Dependencies first.
    bool demands_series = false;     ///< The import refuses any other than the provider's `series`.
  };

  std::string module;         ///< "" if nothing is needed.
  Strings folders, preloads;  ///< From site-packages. Only Windows has folders.
  Strings all_modules;        ///< With none, an import fails if none of `libraries` can be opened.
  std::map<std::string, Borrowed> borrowed;
  Strings packages;  ///< The __init__.py members that are to import it.
  Strings shims;     ///< The extension modules that have no package to do so.
  Strings first_imports = {};

  /// An environment variable that the loader sets.
  struct Variable {
    std::string name;
    std::string value;        ///< "{site}" in it stands for the site folder that holds `marker`.
    std::string marker = {};  ///< An installed file or folder, from site-packages.
    /// It goes after the user's own value, and a space. Otherwise the user's own stands.
    bool appends = false;
    bool is_path_list = false;  ///< With `appends`: it is a folder, and goes in front of the user's own.
    bool is_shared = false;     ///< Another package's value serves as well.
  };
  std::vector<Variable> variables = {};

  /// What a back end borrows is loaded only when one of its files is opened or imported.
  struct BackEnd {
    Strings files = {};  ///< From site-packages.
    Strings modules = {};
    std::map<std::string, Borrowed> borrowed = {};
    bool at_import = false;  ///< It has no rival, so its libraries are loaded at once if they are there.
  };
  std::vector<BackEnd> back_ends = {};

  Strings libraries = {};  ///< The wheel's own that are no modules, and that nothing links.
  Strings modules = {};    ///< The extension modules that are no back end's.
  Strings imports = {};    ///< The packages and modules whose import runs the loader.
  /// The usual names of renamed libraries, to their paths, for the modules in `tops` that use ctypes.
  std::map<std::string, std::string> aliases = {};
  Strings tops = {};
  /// A library of ROCm's that keeps its name, so that a process loads whichever package's copy comes first.
  struct Shared {
    std::string path;  ///< Its name, if it is not shipped.
    Strings symbols;   ///< Globs for its exports.
    bool is_for_gpus = false;
  };
  std::vector<Shared> shared = {};
  Strings runtimes = {};     ///< HIP's: the path of one that is shipped, and else the name.
  std::string support = {};  ///< The package beside it that has the diagnosis; "" if there is none.
  bool offers_freezing_hook = false;
  bool needs_freezing_help =
      false;                 ///< It uses files or modules that no import statement or DT_NEEDED names.
  bool has_chooser = false;  ///< It finds the other wheels of its set.
  bool is_needed = true;     ///< If not, the libraries load without it, and it only warns and diagnoses.
};

struct Plan {
  std::string output_name;
  std::string libs_folder;
  std::optional<archive::Wheel> wheel;  ///< With its new tags and version.
  std::vector<Binary> binaries;
  std::vector<Forwarder> forwarders;
  std::vector<Data> data;
  Strings dropped_members;
  std::vector<Launcher> launchers;
  std::vector<External> externals;
  Loader loader;
  Strings requirements;
  Strings warnings;
  Strings already_declared = {};               ///< Those of `requirements` that METADATA needs no line for.
  std::map<std::string, Strings> extras = {};  ///< The requirements of each extra that is added.
  Strings notes = {};
  std::vector<PrunedFile> pruned_files = {};
  std::vector<GeneratedFile> generated = {};
  std::map<scan::NodeId, Strings> added_needs = {};  ///< For a binary, the paths of those that it is to link.
};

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

/// The files whose content goes into some vendored library's name: those libraries and all that they need.
std::set<scan::NodeId> list_named_by_content(const scan::Graph& graph);

/// Whether it is vendored, or needs a library that is, however indirectly.
bool reaches_vendored(const scan::Graph& graph, scan::NodeId id);
bool has_data_for_gpus(const scan::Node& node);

/// PyInstaller asks each installed distribution for its hooks, through these entry points.
inline constexpr std::string_view kFreezingSection = "[pyinstaller40]";

/// What a wheel's own text files say.
struct Declarations {
  std::vector<policy::Requirement> requirements;  ///< From its Requires-Dist lines.
  std::set<std::string> namespace_inits;          ///< The __init__.py members that only declare a namespace.
  bool has_freezing_hooks = false;                ///< Its entry points name hooks for PyInstaller.
};

Declarations read_declarations(const archive::Artifact& artifact);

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

Placement place(const Planning& planning, SetFolders set = {});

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

Plan plan_output(const Planning& planning, const Placement& placement, const SetLinks& links = {});

/// The part of a plan that writes the paths which `keep` accepts.
Plan select_paths(Plan plan, const std::function<bool(const std::string&)>& keep);

// The names of the Python modules that a repair adds to a wheel.

inline std::string module_named(std::string_view prefix, const std::string& distribution) {
  std::string name = std::string(prefix) + archive::normalise_name(distribution);
  std::erase_if(name, [](char c) { return c != '_' && !io::is_alphanumeric(c); });
  return name;
}

inline std::string loader_module(const std::string& distribution) {
  return module_named("_rocwheel_", distribution);
}

/// The package that holds what the loader needs only in some cases.
inline std::string support_package(const std::string& distribution) {
  return module_named("_rocwheelsupport_", distribution);
}

}  // namespace rocwheel::plan
