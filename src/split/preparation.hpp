#pragma once

// Strips and prunes the files of all the inputs of a split set.

#include "bundle/prepare.hpp"
#include "set.hpp"

namespace rocwheel::split {

/// For each graph, its files. A vendored library is read once, for all the graphs and all the devices. A
/// graph's own files stay in its main wheel, and so keep the code of all of `settings.gpus`. With add-ons,
/// only its programs do.
std::vector<PreparedByDevice> prepare_all(const std::vector<const scan::Graph*>& graphs, const Layout& layout,
                                          const bundle::Preparation& settings, bool has_add_ons);

}  // namespace rocwheel::split
