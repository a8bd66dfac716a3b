#pragma once

// A main wheel that a split made, with the other wheels of its set. Or an application, with its add-ons.

#include "audit/report.hpp"
#include "scan/manifest.hpp"

namespace rocwheel::sets {

/// The paths to work on. A runtime wheel, a device wheel or a part stands for the main wheels beside it that
/// require it, unless one of those is among `inputs.paths` already.
Strings list_main_paths(const api::Inputs& inputs);

class WheelSet {
 public:
  /// Opens a wheel by its file name.
  using Opener = std::function<archive::Artifact(const std::string&)>;

  /// What one user installs, and the GPUs to judge that by.
  struct Install {
    scan::Manifest::Set::Device device;  ///< Without a label if the set has no device wheels.
    gpu::Choices gpus;
  };

  /// `main` must outlive this.
  WheelSet(const archive::Artifact& main, scan::Manifest manifest, Opener open);
  /// The other wheels are in the main wheel's folder.
  WheelSet(const archive::Artifact& main, scan::Manifest manifest, const api::Inputs& inputs);

  [[nodiscard]] const archive::Artifact& main() const { return main_; }

  /// One for each device wheel that serves some of `gpus`, or for every device wheel if that is empty. The
  /// GPUs that none serves go with the first, whose checks then name them.
  [[nodiscard]] std::vector<Install> list_installs(const gpu::Choices& gpus) const;
  /// All but the main wheel. Each is opened on first use.
  [[nodiscard]] std::vector<const archive::Artifact*> siblings_of(const Install& install);
  /// The further parts of an application that is to start with no add-on; nothing for any other set.
  [[nodiscard]] std::optional<std::vector<const archive::Artifact*>> siblings_without_gpu();

  /// Its extra, or the end of its add-on's name.
  [[nodiscard]] std::string name_of(const Install& install) const;

  /// What keeps that install from being what its manifests say.
  [[nodiscard]] Strings find_faults(const Install& install);
  /// The main wheel with the files of those companions among its members.
  [[nodiscard]] archive::Artifact as_one_wheel(const Install& install);
  [[nodiscard]] std::vector<audit::Download> list_downloads(const std::vector<Install>& installs);

 private:
  const archive::Artifact& open(const std::string& file);

  const archive::Artifact& main_;
  scan::Manifest manifest_;
  Opener open_;
  std::map<std::string, archive::Artifact> opened_;
};

/// What the user of each device wheel downloads. `size_of` takes a file name.
std::vector<audit::Download> list_downloads(const std::string& main_file, const scan::Manifest::Set& set,
                                            const std::function<std::uint64_t(const std::string&)>& size_of);

/// Makes a main wheel and its manifest those of one whole wheel, which can be undone. The vendored files come
/// back if the wheels beside it have them for all of `gpus`; that is what it returns. Code that was
/// pruned apart cannot be joined again.
bool reunite(archive::Artifact& main, scan::Manifest& manifest, const api::Inputs& inputs,
             const gpu::Choices& gpus);

}  // namespace rocwheel::sets
