#pragma once

// rocwheel.json: what a repair did, in enough detail to verify the result and to undo it.

#include "formats/archive/writer.hpp"
#include "formats/gpu/target.hpp"
#include "policy/flags.hpp"

namespace rocwheel::scan {

struct Manifest {
  struct Policy {
    std::string name, base;
    Strings files;
    std::vector<policy::RecordedFlag> rules;  ///< From --exclude and its like.
    bool allow_mixed_rocm = false;
    bool runtime_from_driver = false;
  };
  struct Rocm {
    std::string release, driver, oldest_driver, newest_driver;
  };
  /// The wheel before the repair.
  struct Original {
    std::string version, dist_info;
    Strings platforms;
    std::string metadata_version = {};  ///< If the repair raised it.
  };
  /// A binary's names before the repair. A search path is a list of one string, or empty if there was none.
  struct Edit {
    std::string path, original_path;
    std::map<std::string, std::string> renamed;
    Strings soname, rpath, runpath;
    bool executable_stack = false;
    Strings written_search_path = {};  ///< After the repair: one string, which may be empty.
    Strings added_needs = {};
    std::map<std::string, std::string> renamed_imports = {};
    /// Folders of the build machine are left out above. For each text that had one, this has a digest of the
    /// whole, by which it is found again among the file's own strings.
    std::map<std::string, std::string> shortened = {};
    std::map<std::string, std::size_t> dropped_needs = {};  ///< Each with its place among the needs.
  };
  struct Vendored {
    std::string path, name, origin, version, package, licence, rule, fingerprint;
    std::string place;  ///< From the libraries' folder, under the name that it had at its origin.
    Strings aliases;    ///< The names that it was asked for by.
    Strings licence_files;
    std::string group;
    std::map<std::string, std::string> data;  ///< Members, with their places.
    bool shaken = false;  ///< It lacks what the artifact could not reach, and so is of use to nothing else.
  };
  /// What shaking did to a library that would have been vendored.
  struct Shaken {
    std::string name;
    bool dropped = false;
    Strings removed_exports = {};  ///< Those with C names, which ctypes could ask for.
  };
  struct External {
    std::string name, action, rule, provider;
  };
  struct Insertion {
    std::string path, text;
  };
  /// What the wheel's Python loader does, as far as a check must know.
  struct Loader {
    std::string module;      ///< "" if it has none.
    bool is_needed = false;  ///< If not, it only warns and diagnoses.
    Strings folders, preloads;
    bool extends_path = false;  ///< The first releases put the folders on PATH too.
  };
  /// What a split made.
  struct Set {
    struct Wheel {
      std::string file;
      std::string device = {};   ///< The label of the device wheel that it is, or is a part of.
      bool is_own = false;       ///< It is a part of the main wheel.
      std::string members = {};  ///< For an application's archive: a digest of its paths and sizes.
      std::string stamp = {};    ///< The same of its content. rocwheel 0.2 wrote none.
    };
    struct Device {
      std::string label;
      Strings gfx;   ///< Its entries of --gfx.
      Strings gpus;  ///< The processors that it serves.
    };
    bool is_companion = false;       ///< This wheel is in a set, and is not the main one.
    std::vector<Wheel> wheels = {};  ///< In the main wheel: all the others.
    std::vector<Device> devices = {};
    bool runs_alone = false;  ///< It is an application whose programs start without an add-on.
  };

  std::string rocwheel;  ///< Its version.
  Policy policy;
  std::string settings, members;  ///< Digests that tell when a second repair would change nothing.
  Rocm rocm;
  Strings gpus;
  Original original;
  std::vector<Vendored> vendored;
  std::vector<External> external;
  std::vector<Edit> edits;
  Strings added;  ///< Every member that the repair added.
  std::vector<Insertion> insertions;
  Strings requirements;
  std::string contents = {};  ///< As `members`, but of their bytes. Empty in the first manifests.
  Strings extras = {}, licence_files = {};  ///< The Provides-Extra and License-File lines that were added.
  Set set = {};
  Loader loader = {};
  std::string links = {};  ///< A digest of the symbolic links and empty folders.
  std::map<std::string, std::string> merged =
      {};                           ///< Each copy that became a forwarder, to the file that it equalled.
  std::vector<Shaken> shaken = {};  ///< rocwheel 0.2 wrote none.
};

inline constexpr std::string_view kManifestName = "rocwheel.json";
inline constexpr std::string_view kSbomName = "sboms/rocwheel.cdx.json";

std::string format_manifest(const Manifest& manifest);
Manifest parse_manifest(const std::string& name, std::string_view text);
/// Nothing if the artifact has not been repaired by rocwheel.
std::optional<Manifest> read_manifest(const archive::Artifact& artifact);

policy::Policy recorded_policy(const Manifest& manifest);
/// As the manifest has it. For a wheel of an earlier release, it is read from the loader itself.
Manifest::Loader read_loader(const archive::Artifact& artifact);

/// Whether this is the manifest of a set's main wheel, or of a base with add-ons.
inline bool heads_set(const std::optional<Manifest>& manifest) {
  return manifest && !manifest->set.wheels.empty();
}
bool was_shaken(const Manifest& manifest);
/// The entries of --gfx that a set was split for.
gpu::GpuList list_split_gpus(const Manifest::Set& set);

/// Of the paths and sizes of the members outside the metadata folder.
std::string digest_members(const std::vector<archive::Member>& members, const std::string& metadata_folder);

std::string digest_links(const std::vector<archive::Member>& members);
/// Of the paths and bytes of the files, apart from the manifest and the two files that are written after it.
std::string digest_contents(const archive::Ledger& files, const std::string& metadata_folder);
std::string digest_contents(const std::vector<archive::Member>& members, const std::string& metadata_folder,
                            unsigned jobs);

// The records of an application, which may be packed under another top folder or have add-ons unpacked over
// it.

/// Where an add-on has its manifest, licences and bill of materials.
std::string add_on_folder(const archive::Artifact& artifact, const std::string& name);

/// Where a part of the base or of an add-on leaves its stamp. Each add-on overwrites those of the last.
std::string stamp_path(const archive::Artifact& artifact, bool is_add_on, std::size_t part);

/// Of the paths and sizes of an add-on's files, whatever the top folder of `artifact` is called.
std::string digest_add_on(std::vector<archive::Member> members, const archive::Artifact& artifact);

/// The manifest with its paths as they are in `artifact`. If add-ons lie over it, it becomes that of a whole.
/// Fails if they are of another release, or are a mix.
Manifest follow_unpacking(Manifest manifest, const archive::Artifact& artifact);

/// The manifest as it would read if the wheel had been built with the version and dist-info folder that it
/// has now. People change those after a repair.
Manifest follow_new_version(Manifest manifest, const archive::Artifact& artifact);

}  // namespace rocwheel::scan
