#pragma once

#include "shake/analysis/analysis.hpp"
#include "shake/shake.hpp"

namespace rocwheel::shake {

/// The analysis, from the request's cache if that has one of the same files under the same rules.
Analysis analyse(const Problem& problem, const Request& request);

}  // namespace rocwheel::shake
