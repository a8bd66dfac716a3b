#pragma once

// Which of the shipped files can be in one process.

#include <set>

#include "rocwheel/scan/graph.hpp"

namespace rocwheel::scan {

using LoadGroup = std::set<NodeId>;

/// The files that load whichever back end is in use. Without back ends, that is all that is shipped.
LoadGroup list_core(const Graph& graph);

/// A back end's own files, and the shipped files that they lead to.
LoadGroup list_reached(const Graph& graph, const BackEnd& back_end);

/// The core with each ROCm back end in turn, or the core alone if there is none.
std::vector<LoadGroup> list_load_groups(const Graph& graph);

}  // namespace rocwheel::scan
