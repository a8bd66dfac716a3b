// The records of an application, which may be packed under another top folder or have add-ons unpacked over
// it.
#pragma once

#include "rocwheel/bundle/manifest.hpp"

namespace rocwheel::bundle {

/// Where an add-on has its manifest, licences and bill of materials.
std::string add_on_folder(const archive::Artifact& artifact, const std::string& name);

/// Where a part of the base or of an add-on leaves its stamp. Each add-on overwrites those of the last.
std::string stamp_path(const archive::Artifact& artifact, bool is_add_on, std::size_t part);

/// Of the paths and sizes of an add-on's files, whatever the top folder of `artifact` is called.
std::string digest_add_on(std::vector<archive::Member> members, const archive::Artifact& artifact);

/// The manifest with its paths as they are in `artifact`. If add-ons lie over it, it becomes that of a whole.
/// Fails if they are of another release, or are a mix.
Manifest follow_unpacking(Manifest manifest, const archive::Artifact& artifact);

}  // namespace rocwheel::bundle
