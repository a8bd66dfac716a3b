#pragma once

// An artifact and its companions, put where an installer would put them.

#include "verify/installed.hpp"

namespace rocwheel::verify {

class Installation {
 public:
  /// Nothing is unpacked if the options' level runs no code.
  Installation(const archive::Artifact& artifact, const Options& options);

  [[nodiscard]] const std::string& root() const { return root_; }
  /// The artifact, then each companion. Their members are the unpacked files, so nothing is inflated twice.
  [[nodiscard]] const std::vector<archive::Artifact>& parts() const { return parts_; }
  /// The artifact, with the members of its companions too.
  [[nodiscard]] const archive::Artifact& whole() const { return whole_; }
  /// The result refers to this and to the arguments.
  [[nodiscard]] InstalledArtifact view(const scan::Graph& graph, const policy::Policy& policy,
                                       const Options& options) const {
    return {.artifact = whole_,
            .parts = parts_,
            .graph = graph,
            .policy = policy,
            .options = options,
            .root = root_,
            .loader = scan::read_loader(parts_[0])};
  }

 private:
  void install(const archive::Artifact& artifact, unsigned jobs);

  std::optional<io::ScratchFolder> scratch_;
  std::string root_;
  std::vector<archive::Artifact> parts_;
  archive::Artifact whole_;
};

}  // namespace rocwheel::verify
