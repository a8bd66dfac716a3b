#pragma once

// An artifact and its companions, put where an installer would put them.

#include "audit/findings.hpp"
#include "formats/archive/unpack.hpp"
#include "verify/installed.hpp"

namespace rocwheel::verify {

class Installation {
 public:
  /// Nothing is unpacked if the options' level runs no code.
  Installation(const archive::Artifact& artifact, const policy::Policy& policy, const Options& options,
               audit::Viewpoint viewpoint);

  /// The result refers to this and to the options.
  [[nodiscard]] InstalledArtifact view(const Options& options) const {
    return {whole_, parts_, graph_, policy_, options, root_, scan::read_loader(parts_[0])};
  }

 private:
  void install(const archive::Artifact& artifact, unsigned jobs, archive::InflatedFiles* inflated);

  const policy::Policy& policy_;
  std::optional<io::ScratchFolder> scratch_;
  std::string root_;
  std::vector<archive::Artifact>
      parts_;  ///< Their members are the unpacked files, so nothing is inflated twice.
  archive::Artifact whole_;
  scan::Graph graph_;
};

}  // namespace rocwheel::verify
