#pragma once

// Which ROCm release each library is from, and which the artifact as a whole needs.

#include "scan/loader/finder.hpp"

namespace rocwheel::scan {

/// By the place where it was found, else by its name, else the graph's.
io::Version release_of(const Options& options, const Graph& graph, const Node& node);

/// Sets the graph's release. Where ROCm is vendored, the install that it comes from decides. Otherwise the
/// artifact's own word does, then the install that was found, then the major that the libraries' names allow.
/// There is none if its back ends are for several, and none of those is vendored.
void settle_release(const ScanContext& context, Graph& graph);

/// What these binaries of the artifact, or else its metadata, say of the release that they were built for.
ReleaseClaim find_claim(const archive::Artifact& artifact, const Graph& graph,
                        const std::vector<NodeId>& binaries);

}  // namespace rocwheel::scan
