// Which input gets what the user adds.
#pragma once

#include "rocwheel/rocwheel.hpp"

namespace rocwheel::pipeline {

/// Wheels of different projects cannot share a path. So a destination in a folder that another project among
/// the inputs has, and this one lacks, is for that project: its file or variable is taken out of the policy.
policy::Policy without_others_additions(policy::Policy policy, const archive::Artifact& artifact,
                                        const api::Inputs& inputs);

/// The platform of a wheel that has no binary, and opens the included libraries with ctypes or cffi. Else "".
std::string choose_architecture(const archive::Artifact& artifact, const policy::Policy& policy,
                                const std::string& platform);

}  // namespace rocwheel::pipeline
