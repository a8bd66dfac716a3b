#pragma once

#include "shake/analysis/reach.hpp"
#include "shake/shake.hpp"

namespace rocwheel::shake {

/// The analysis, from the request's cache if that has one of the same files under the same rules.
reach::Analysis analyse(const std::vector<reach::Library>& libraries, const Request& request);

}  // namespace rocwheel::shake
