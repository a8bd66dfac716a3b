#pragma once

// A set is judged once for each device wheel, as that wheel's user installs it. The answers become one.

#include "wheel_set.hpp"

namespace rocwheel::pipeline {

/// `options.gpus` chooses the device wheels.
verify::Result verify_set(WheelSet& set, const policy::Policy& policy, const verify::Options& options);

/// Takes one install as one wheel, the wheels that it consists of, and the GPUs to judge it by.
using InstallAudit = std::function<audit::Report(
    const archive::Artifact&, const std::vector<const archive::Artifact*>&, const gpu::Choices&)>;

audit::Report audit_set(WheelSet set, const policy::Policy& policy, const gpu::Choices& gpus,
                        const InstallAudit& audit_wheel);

}  // namespace rocwheel::pipeline
