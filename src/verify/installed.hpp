#pragma once

#include "audit/findings.hpp"
#include "audit/targets.hpp"
#include "formats/archive/unpack.hpp"
#include "policy/verification.hpp"
#include "scan/manifest.hpp"
#include "verify/verify.hpp"

namespace rocwheel::verify {

using Nodes = std::vector<const scan::Node*>;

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
  [[nodiscard]] Nodes nodes_where(const std::function<bool(const scan::Node&)>& test) const;
  /// The artifact's binaries, less the GPU vendor's.
  [[nodiscard]] Nodes own_code() const {
    return nodes_where([&](const scan::Node& node) { return node.is_own() && !is_vendors(node); });
  }
  /// The edges that leave those of `nodes()` that are shipped.
  void for_each_edge(const std::function<void(const scan::Edge&)>& visit) const;
  [[nodiscard]] std::vector<audit::Coverage> coverage() const;

  /// The folder that holds all of it. A wheel's scripts and data are installed above site-packages.
  [[nodiscard]] std::string top() const;
  [[nodiscard]] std::string path_of(const scan::Node& node) const;
  [[nodiscard]] std::string path_of(const std::string& member) const;
  /// Whether it is one of the GPU vendor's libraries, as opposed to code that uses them.
  [[nodiscard]] bool is_vendors(const scan::Node& node) const;
  [[nodiscard]] bool uses_hosts_rocm() const;
};

/// An artifact and its companions, put where an installer would put them.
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
  /// Their members are the unpacked files, so nothing is inflated twice.
  std::vector<archive::Artifact> parts_;
  archive::Artifact whole_;
  scan::Graph graph_;
};

enum class Vendor : std::uint8_t { none, amd, nvidia };

Vendor vendor_of(const InstalledArtifact& installed);

/// Whether the library is only taken to come with one of the wheel's requirements.
bool is_assumed(const InstalledArtifact& installed, const scan::Edge& edge);

/// The libraries that may stay outside, and that this machine does not have.
Strings absent_externals(const InstalledArtifact& installed);

/// Whether it is a wheel's script, whose first line an installer points at its Python.
bool needs_python(const archive::Member& program);

/// This machine's ROCm installs, those that were named first.
std::vector<scan::Install> list_installs(const Options& options);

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
