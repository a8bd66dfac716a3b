#pragma once

// The stages that only read: scan, select and examine.

#include "input.hpp"
#include "rocwheel/audit/savings.hpp"
#include "shake/shake.hpp"

namespace rocwheel::pipeline {

/// One input under one policy, scanned, with its shipped files selected.
struct Subject {
  const api::RepairRequest& request;
  const Input& input;
  /// The request's, amended with what other distributions provide. The graph points into it.
  std::shared_ptr<const policy::Policy> policy;
  plan::Options options;
  bundle::Manifest manifest;  ///< Its policy, settings and GPUs alone.
  /// Why the input is to be copied as it is; "" if it is to be repaired. A copy needs none of the rest.
  std::string reason_to_copy = {};
  scan::Graph graph = {};
  gpu::GpuList gpus = {};                          ///< With "auto" resolved.
  std::map<std::string, std::string> owners = {};  ///< As audit::Examination has them.
  shake::Cuts cuts = {};                           ///< These two are from the reach stage.
  std::vector<audit::Saving> savings = {};

  [[nodiscard]] const archive::Artifact& artifact() const { return input.artifact(); }
  /// Where its outputs go.
  [[nodiscard]] std::string output_folder() const;
};

Subject scan_and_select(const api::RepairRequest& request, Input& input, const policy::Policy& chosen);

/// Throws a Rejection if it cannot be repaired.
void examine(const Subject& subject);

/// Everything that is wrong is said at once: warnings are logged, and errors are thrown as a Rejection.
void stop_on_errors(const std::string& path, const audit::Findings& findings);

}  // namespace rocwheel::pipeline
