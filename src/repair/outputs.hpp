#pragma once

// The plan stage: each output in full, with its metadata, and nothing written yet.

#include "repair/assemble/assemble.hpp"
#include "repair/input.hpp"
#include "repair/prepare.hpp"

namespace rocwheel::repair {

/// The prepared files of each install, in the order of a set's devices. A whole artifact has one.
using PreparedByDevice = std::vector<plan::Prepared>;

struct PreparedInput {
  /// Warns of missing licences.
  PreparedInput(const RepairInput& from, PreparedByDevice prepared);

  [[nodiscard]] plan::Planning planning(std::size_t device) const {
    return {artifact,        origin.original.declarations(), graph, policy, compatibility, origin.options,
            files.at(device)};
  }

  /// With the files of the first install.
  [[nodiscard]] Materials materials(const plan::Plan& plan, EditedFiles& edited, Modules support) const {
    return {artifact, graph, plan, provenances, files[0], edited, std::move(support)};
  }

  const RepairInput& origin;
  const archive::Artifact& artifact = origin.artifact();
  const scan::Graph& graph = origin.graph;
  const policy::Policy& policy = *origin.policy;
  const scan::Manifest& manifest = origin.manifest;
  scan::Compatibility compatibility;
  scan::Provenances provenances;
  PreparedByDevice files;
};

struct PlannedOutput {
  const RepairInput* input;
  api::Output summary;  ///< Its `output` is where this goes.
  /// Nothing for a copy of the input.
  std::optional<archive::Contents> contents = {};
  std::optional<archive::Wheel> wheel = {};
  scan::Manifest::Set set = {};  ///< For a main wheel.
};
using PlannedOutputs = std::vector<PlannedOutput>;

/// Prepares, places and plans an artifact that is not split.
PlannedOutput plan_whole(const RepairInput& input, Preparation settings);
PlannedOutput plan_copy(const RepairInput& input);

/// Refuses outputs that together lack what the policy requires.
void require_members(const RepairInput& input, const plan::Placement& placement, const PlannedOutputs& own,
                     const PlannedOutputs& shared = {});

api::Output start_summary(const RepairInput& input, const std::string& file, const Strings& gpus);
/// Fills in what the plan says, and what the ledger does if there is one.
void describe(const scan::Graph& graph, const plan::Plan& plan, const archive::Ledger& ledger,
              api::Output& summary);
/// For a whole artifact or a main wheel. Logs the plan's warnings and notes.
api::Output summarise_main(const RepairInput& input, const plan::Plan& plan);

}  // namespace rocwheel::repair
