#pragma once

// The vendored files of all the wheels that share one runtime, each of them once.

#include "bundle/prepare.hpp"
#include "placement.hpp"
#include "rocwheel/scan/provenance.hpp"

namespace rocwheel::split {

/// For each graph, its files. A vendored library is read once, for all the graphs and all the devices. A
/// graph's own files stay in its main wheel, and so keep the code of all of `settings.gpus`.
std::vector<PreparedByDevice> prepare_all(const std::vector<const scan::Graph*>& graphs, const Layout& layout,
                                          const bundle::Preparation& settings);

/// What one input needs of the set.
struct Share {
  std::string input;
  const scan::Graph& graph;
  const plan::Plan& plan;
  const scan::Provenances& provenances;
  const PreparedByDevice& files;
};

/// It refers to the shares' graphs.
struct Stock {
  scan::Graph graph;
  plan::Plan plan;  ///< Its binaries, forwarders and data alone, each in the order of their paths.
  scan::Provenances provenances;
  PreparedByDevice files;
};

/// Refuses inputs that need different files at one path.
Stock pool(const Layout& layout, const std::vector<Share>& shares);

}  // namespace rocwheel::split
