#pragma once

// An artifact may hold several builds of one interface, for the CPU, for CUDA and for several ROCm releases,
// and open one of them at run time. What must fit together is then each of those with the rest, and not all.

#include <set>

#include "scan/loader/finder.hpp"

namespace rocwheel::scan {

/// Fills in `graph.back_ends`. The graph must hold the artifact's own binaries, and nothing else yet.
void find_back_ends(const ScanContext& context, Graph& graph);

// Which of the shipped files can be in one process.

using LoadGroup = std::set<NodeId>;

/// The files that load whichever back end is in use. Without back ends, that is all that is shipped.
LoadGroup list_core(const Graph& graph);

/// A back end's own files, and the shipped files that they lead to.
LoadGroup list_reached(const Graph& graph, const BackEnd& back_end);

/// The core with each ROCm back end in turn, or the core alone if there is none.
std::vector<LoadGroup> list_load_groups(const Graph& graph);

}  // namespace rocwheel::scan
