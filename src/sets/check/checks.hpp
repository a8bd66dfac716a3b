#pragma once

// A set is judged once for each device wheel, as that wheel's user installs it. The answers become one.

#include "repair/writing.hpp"
#include "sets/read/wheel_set.hpp"
#include "verify/verify.hpp"

namespace rocwheel::sets {

/// `options.gpus` chooses the device wheels.
verify::Result verify_set(WheelSet& set, const policy::Policy& policy, const verify::Options& options);

/// Takes one install as one wheel, the wheels that it consists of, and the GPUs to judge it by.
using InstallAudit = std::function<audit::Report(
    const archive::Artifact&, const std::vector<const archive::Artifact*>&, const gpu::Choices&)>;

audit::Report audit_set(WheelSet set, const policy::Policy& policy, const gpu::Choices& gpus,
                        const InstallAudit& audit_wheel);

using Summaries = std::vector<api::Output>;

/// Throws if an output is too large, or if a check fails. A main wheel is checked with the other wheels of
/// its set.
Summaries verify_outputs(const repair::PlannedOutputs& outputs, const repair::WrittenOutputs& written);
/// In its place, for a dry run.
Summaries measure_outputs(const repair::PlannedOutputs& outputs);

}  // namespace rocwheel::sets
