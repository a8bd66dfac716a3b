#pragma once

// Which ROCm release each library is from, and which the artifact as a whole needs.

#include "rocwheel/scan/scanner.hpp"

namespace rocwheel::scan {

/// By the place where it was found, else by its name, else the graph's.
io::Version release_of(const Options& options, const Graph& graph, const Node& node);

/// Sets the graph's release. The runtime's install decides; then any ROCm library's; then the major that all
/// their names allow.
void settle_release(const policy::Policy& policy, const Options& options, Graph& graph);

}  // namespace rocwheel::scan
