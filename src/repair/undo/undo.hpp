#pragma once

#include "scan/manifest.hpp"
#include "scan/provenance.hpp"

namespace rocwheel::repair {

/// What an earlier repair vendored, under the original names, for the next one to take from.
struct Stash {
  struct Record {
    scan::Provenance provenance;
    std::string fingerprint;
  };
  archive::Artifact files;
  std::map<std::string, Record> records;  ///< By member of `files`.
};

/// Turns a repaired artifact back into the one that was built. Only its own members are touched, whatever
/// the manifest says. Pruned code and dropped symbols do not come back.
Stash undo(archive::Artifact& artifact, const scan::Manifest& manifest);

}  // namespace rocwheel::repair
