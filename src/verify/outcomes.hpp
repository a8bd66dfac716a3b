#pragma once

// What each outcome of importing and opening means for a check.

#include "probe_run.hpp"

namespace rocwheel::verify {

inline constexpr const char* kInstallAdvice =
    "Pass --install-requirements, or name an environment that has it with --python";

/// Adds the run's problems, obstacle and notes. `leaks` names the libraries that the clean room refused,
/// which are problems already.
void judge_outcomes(const Subject& subject, const Strings& leaks, ProbeRun& run);

std::string describe_absence(const std::string& library);

}  // namespace rocwheel::verify
