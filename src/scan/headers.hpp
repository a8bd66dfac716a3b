#pragma once

// The headers that kernels include when they are compiled on the user's machine.

#include "finder.hpp"

namespace rocwheel::scan {

/// Adds them, as data sets, to the run-time compiler that is shipped. It takes the host's only if the policy
/// or the catalogue asks for them.
void find_headers(const ScanContext& context, Graph& graph);

}  // namespace rocwheel::scan
