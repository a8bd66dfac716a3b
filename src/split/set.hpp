#pragma once

// What the prepare stage gives for one set. A whole artifact is a set of one.

#include "bundle/edits.hpp"
#include "layout.hpp"
#include "packing.hpp"
#include "plan/planning.hpp"
#include "rocwheel/scan/provenance.hpp"

namespace rocwheel::split {

/// The prepared files of each install, in the order of the layout's devices.
using PreparedByDevice = std::vector<plan::Prepared>;

/// One input's files. It becomes a main wheel, or a whole artifact.
struct InputFiles {
  const archive::Artifact& artifact;
  const plan::Declarations& declarations;
  const scan::Graph& graph;
  const policy::Policy& policy;
  const plan::Options& options;
  bundle::Manifest manifest;  ///< With its policy, settings and GPUs alone.
  scan::Compatibility compatibility;
  scan::Provenances provenances;
  PreparedByDevice files;

  [[nodiscard]] bool vendors_anything() const {
    return std::ranges::any_of(graph.nodes, &scan::Node::is_vendored);
  }
  [[nodiscard]] plan::Planning planning(std::size_t device) const {
    return {artifact, declarations, graph, policy, compatibility, options, files.at(device)};
  }
};

struct PreparedSet {
  Layout layout;  ///< With its projects and GPUs alone.
  std::vector<InputFiles> inputs;
  Strings platforms;  ///< The tags of the runtime and device wheels.
  std::optional<std::uint64_t> max_size;
  bool offers_selector = false;
  /// These remember work that placing does and writing needs again. They change no result.
  std::unique_ptr<bundle::EditedFiles> edited;
  std::unique_ptr<Packer> packer;

  [[nodiscard]] bool has_add_ons() const { return layout.is_split() && !inputs[0].artifact.wheel; }

  /// What the manifest of a wheel other than a main one starts from. It has nothing that differs between the
  /// wheels of one project, or between two runs.
  [[nodiscard]] bundle::Manifest start_manifest() const {
    const bundle::Manifest& first = inputs[0].manifest;
    return {.rocwheel = first.rocwheel, .policy = {.name = first.policy.name, .base = first.policy.base}};
  }
};

}  // namespace rocwheel::split
