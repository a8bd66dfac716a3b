#pragma once

#include "audit/targets.hpp"
#include "policy/verification.hpp"
#include "scan/manifest.hpp"
#include "verify/verify.hpp"

namespace rocwheel::verify {

struct InstalledArtifact {
  const archive::Artifact& artifact;            ///< With the members of its companions too.
  const std::vector<archive::Artifact>& parts;  ///< The artifact, then each companion, as it is.
  const scan::Graph& graph;
  const policy::Policy& policy;
  const Options& options;
  std::string root;  ///< Where it is installed: the folder that stands for site-packages, or for its top.

  scan::Manifest::Loader loader;
  /// The nodes of the part that is being checked. Nothing for the whole artifact.
  std::optional<std::set<scan::NodeId>> scope = {};
  const scan::BackEnd* back_end = nullptr;  ///< If the part is one of several back ends.

  [[nodiscard]] bool includes(const scan::Node& node) const { return !scope || scope->contains(node.id); }
  [[nodiscard]] std::vector<std::reference_wrapper<const scan::Node>> nodes() const;
  /// The edges that leave those of `nodes()` that are shipped.
  void for_each_edge(const std::function<void(const scan::Edge&)>& visit) const;
  [[nodiscard]] std::vector<audit::Coverage> coverage() const;

  /// The folder that holds all of it. A wheel's scripts and data are installed above site-packages.
  [[nodiscard]] std::string top() const;
  [[nodiscard]] std::string path_of(const scan::Node& node) const;
  [[nodiscard]] std::string path_of(const std::string& member) const;
  /// Whether it is one of the GPU vendor's libraries, as opposed to code that uses them.
  [[nodiscard]] bool is_vendors(const scan::Node& node) const;
};

enum class Vendor : std::uint8_t { none, amd, nvidia };

std::string_view to_string(Vendor vendor);
Vendor vendor_of(const InstalledArtifact& installed);

/// Whether the library is only taken to come with one of the wheel's requirements.
bool is_assumed(const InstalledArtifact& installed, const scan::Edge& edge);

/// The libraries that may stay outside, and that this machine does not have.
Strings absent_externals(const InstalledArtifact& installed);

Check passed(Kind kind, std::string detail);
Check failed(Kind kind, std::string detail);
Check skipped(Kind kind, std::string reason);

/// The last few lines of a child's output, indented, for the end of a detail.
std::string quote_output(const std::string& output);
/// The same with its first lines too, where a crash gives its reason. If any are left out, it names a file
/// that has them all.
std::string quote_failure(const std::string& output);

// An artifact may hold several builds of one interface, and open one of them at run time. No process may get
// two of them, and none of them may be demanded, so each is checked on its own.

/// What is loaded whichever back end is chosen. For most artifacts that is everything.
InstalledArtifact common_part(const InstalledArtifact& whole);

/// Each back end with all that it needs, apart from those for another vendor's GPUs.
std::vector<InstalledArtifact> list_back_ends(const InstalledArtifact& whole);

/// The path of a back end's first file in the artifact.
std::string name_of_back_end(const InstalledArtifact& part);

const policy::VerificationFacts& verification_facts();

}  // namespace rocwheel::verify
