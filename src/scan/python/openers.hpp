#pragma once

// Who could ask for a vendored library by a name that is put together at run time, and that no scan can see.

#include "scan/loader/finder.hpp"

namespace rocwheel::scan {

/// Sets each node's `calls_dlopen` and `python_opener`, if a library is vendored that must keep its
/// names.
void find_openers(const ScanContext& context, Graph& graph);

/// The names under which a vendored library stays open to the artifact, whatever it is renamed to.
Strings list_usual_names(const Graph& graph, NodeId library);

}  // namespace rocwheel::scan
