#pragma once

// A scratch environment that has what the wheel requires, and nothing else.

#include "verify/installed.hpp"

namespace rocwheel::verify {

/// Makes the environment in `folder`, from `python`, and returns its interpreter. Throws Failure::unavailable
/// if the requirements cannot be installed.
std::string install_requirements(const InstalledArtifact& installed, const std::string& python,
                                 const std::string& folder);

}  // namespace rocwheel::verify
