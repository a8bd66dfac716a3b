#pragma once

// The inputs that are split together, from their preparation to their planned outputs.

#include <deque>

#include "repair/outputs.hpp"
#include "sets/layout.hpp"
#include "sets/place/packing.hpp"

namespace rocwheel::sets {

using repair::PlannedOutput, repair::PlannedOutputs, repair::PreparedByDevice, repair::PreparedInput,
    repair::RepairInput, repair::RepairInputs;

struct PreparedSet {
  Layout layout;  ///< With its projects and GPUs alone.
  std::vector<PreparedInput> inputs;
  Strings platforms;  ///< The tags of the runtime and device wheels.
  std::optional<std::uint64_t> max_size;
  bool offers_selector = false;
  /// These remember work that placing does and writing needs again. They change no result.
  std::unique_ptr<repair::EditedFiles> edited;
  std::unique_ptr<Packer> packer;

  [[nodiscard]] bool has_add_ons() const { return !inputs[0].artifact.wheel; }

  /// What the manifest of a wheel other than a main one starts from. It has nothing that differs between the
  /// wheels of one project, or between two runs.
  [[nodiscard]] scan::Manifest start_manifest() const {
    const scan::Manifest& first = inputs[0].manifest;
    return {.rocwheel = first.rocwheel, .policy = {.name = first.policy.name, .base = first.policy.base}};
  }
};

/// Inputs share a runtime wheel if they have one policy and one platform, and are of one project unless the
/// request names the runtime.
std::vector<RepairInputs> form_sets(const std::deque<RepairInput>& inputs);

/// The result refers to the inputs. A vendored library is read once, for all of them and all the devices.
PreparedSet prepare(const RepairInputs& set, const repair::Preparation& settings,
                    const archive::WriteOptions& packing);

/// The main wheels, each with its own parts, and then the runtime and device wheels. Logs the plans'
/// warnings.
PlannedOutputs plan_outputs(const RepairInputs& set, const PreparedSet& prepared);

}  // namespace rocwheel::sets
