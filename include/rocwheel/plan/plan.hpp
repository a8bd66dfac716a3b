#pragma once

// Every name, path and edit of a repair, settled before the first byte is written.

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "rocwheel/archive/artifact.hpp"
#include "rocwheel/scan/compatibility.hpp"
#include "rocwheel/scan/graph.hpp"

namespace rocwheel::plan {

struct Options {
  std::string libs_suffix = ".libs";
  std::string platform;  ///< "" for the lowest true tag.
  bool only_platform = false;
  bool update_tags = true;
  bool check_isa = true;
  bool tag_version = false;
  Strings namespaces;  ///< Packages whose __init__.py other distributions share.
  gpu::Choices gpus;
  Strings first_imports = {};    ///< Modules whose amend(SETTINGS) the loader calls before anything else.
  std::string libs_folder = {};  ///< For the vendored libraries; "" for the usual one.
  std::map<scan::NodeId, std::string> folders = {};  ///< For those that go elsewhere.
  /// For an output that is no wheel: its extension, such as "tar.zst". With "", it has the input's form.
  std::string archive = {};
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
  scan::NodeId owner;
  const scan::DataFile* file;
  std::string reason = {};  ///< For a file that was asked for, and is not the data of `owner`.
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
  };

  std::string module;         ///< "" if nothing is needed.
  Strings folders, preloads;  ///< From site-packages. Only Windows has folders.
  bool has_modules = false;   ///< If not, an import fails if none of `libraries` can be opened.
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

struct Inputs {
  const archive::Artifact& artifact;
  const scan::Graph& graph;
  const policy::Policy& policy;
  const scan::Compatibility& compatibility;
  const Options& options;
  /// Identifies a file's content as it will be shipped, before its names are edited.
  std::function<std::string(scan::NodeId)> fingerprint;
  /// Whether an __init__.py only declares a namespace that other distributions share.
  std::function<bool(const archive::Member&)> declares_namespace;
};

Plan make_plan(const Inputs& inputs);

/// Whether a plug-in or data file for `targets` is shipped.
bool is_wanted(const gpu::Targets& targets, const gpu::Choices& gpus);

}  // namespace rocwheel::plan
