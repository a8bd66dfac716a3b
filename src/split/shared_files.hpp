#pragma once

// The files of one wheel folder, pooled from all the inputs that share it, each file once.

#include "set.hpp"

namespace rocwheel::split {

/// It refers to the inputs' graphs.
struct SharedFiles {
  scan::Graph graph = {};
  plan::Plan plan = {};  ///< Its binaries, forwarders and data alone, each in the order of their paths.
  scan::Provenances provenances = {};
  plan::Prepared files = {};
};

/// `placements` has, for each input, where the files of install number `device` go. Refuses inputs that need
/// different files at one path.
SharedFiles pool_files(const PreparedSet& set, const WheelFolder& folder, std::size_t device,
                       const std::vector<plan::Placement>& placements);

}  // namespace rocwheel::split
