#pragma once

// What an input becomes: a whole artifact, or the main wheel of a set and its own parts.

#include "own_parts.hpp"
#include "selector.hpp"

namespace rocwheel::split {

struct MainWheel {
  plan::Plan plan;  ///< Without the files of the runtime and device wheels.
  archive::Contents contents = {};
  bundle::Manifest::Set set = {};
  std::vector<SetWheel> own_parts = {};
  std::optional<Selector> selector = {};
};

/// `placement` is that of the first install. The result refers to the input's artifact and graph.
MainWheel plan_main_wheel(const PreparedSet& set, const InputFiles& input, const Layout& layout,
                          const plan::Placement& placement, const std::vector<OwnPart>& own_parts);

}  // namespace rocwheel::split
