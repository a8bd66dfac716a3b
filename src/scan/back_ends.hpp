#pragma once

// An artifact may hold several builds of one interface, for the CPU, for CUDA and for several ROCm releases,
// and open one of them at run time. What must fit together is then each of those with the rest, and not all.

#include "finder.hpp"

namespace rocwheel::scan {

/// Fills in `graph.back_ends`. The graph must hold the artifact's own binaries, and nothing else yet.
void find_back_ends(const ScanContext& context, Graph& graph);

}  // namespace rocwheel::scan
