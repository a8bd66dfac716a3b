#pragma once

#include <map>
#include <string>

#include "rocwheel/bundle/manifest.hpp"
#include "rocwheel/scan/provenance.hpp"

namespace rocwheel::bundle {

/// What an earlier repair vendored, under the original names, for the next one to take from.
struct Stash {
  struct Record {
    scan::Provenance provenance;
    std::string fingerprint;
  };
  archive::Artifact files;
  std::map<std::string, Record> records;  ///< By member of `files`.
};

/// The manifest as it would read if the wheel had been built with the version and dist-info folder that it
/// has now. People change those after a repair.
Manifest follow_new_version(Manifest manifest, const archive::Artifact& artifact);

/// Turns a repaired artifact back into the one that was built. Only its own members are touched, whatever
/// the manifest says. Pruned code and dropped symbols do not come back.
Stash undo(archive::Artifact& artifact, const Manifest& manifest);

}  // namespace rocwheel::bundle
