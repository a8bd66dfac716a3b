#pragma once

// Whether the wheels of a set are what their manifests say, and bring each other along when installed.

#include "scan/manifest.hpp"

namespace rocwheel::sets {

/// How a wheel's files differ from those that it was written with.
struct FileFaults {
  std::string loss;  ///< It lacks some, or is no wheel of a set. "" if not.
  Strings surplus;
};

FileFaults compare_files(const archive::Artifact& wheel, bool is_own_part);

/// `others` are the wheels that the user of `device` needs besides `main`.
Strings find_set_faults(const archive::Artifact& main, const scan::Manifest::Set& set,
                        const scan::Manifest::Set::Device& device,
                        const std::vector<const archive::Artifact*>& others);

/// The same for an application.
Strings find_add_on_faults(const scan::Manifest::Set& set,
                           const std::vector<const archive::Artifact*>& add_ons);

}  // namespace rocwheel::sets
