#pragma once

// The stages that only read: scan, select and examine.

#include "audit/findings.hpp"
#include "repair/original.hpp"
#include "shake/shake.hpp"

namespace rocwheel::repair {

/// One input under one policy, scanned, with its shipped files selected.
struct RepairInput {
  const api::RepairRequest& request;
  const Original& original;
  /// The request's, amended with what other distributions provide. The graph points into it.
  std::shared_ptr<const policy::Policy> policy;
  plan::Options options;
  scan::Manifest manifest;  ///< Its policy, settings, GPUs and what was shaken.
  /// Why the input is to be copied as it is; "" if it is to be repaired. A copy needs none of the rest.
  std::string reason_to_copy = {};
  scan::Graph graph = {};
  gpu::GpuList gpus = {};                          ///< With "auto" resolved.
  std::map<std::string, std::string> owners = {};  ///< As audit::Examination has them.
  shake::Cuts cuts = {};                           ///< These two are from the shake stage.
  std::vector<audit::Saving> savings = {};

  [[nodiscard]] const archive::Artifact& artifact() const { return original.artifact(); }
  /// Where its outputs go.
  [[nodiscard]] std::string output_folder() const;
};

/// Under --split, those that share a runtime wheel. Any other is by itself.
using RepairInputs = std::vector<const RepairInput*>;

RepairInput scan_and_select(const api::RepairRequest& request, Original& original,
                            const policy::Policy& chosen);

/// Throws a Rejection if it cannot be repaired.
void examine(const RepairInput& input);

/// Everything that is wrong is said at once: warnings are logged, and errors are thrown as a Rejection.
void stop_on_errors(const std::string& path, const audit::Findings& findings);

}  // namespace rocwheel::repair
