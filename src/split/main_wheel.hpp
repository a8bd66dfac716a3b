#pragma once

// What an input becomes: a whole artifact, or the main wheel of a set and its own parts.

#include "own_parts.hpp"

namespace rocwheel::split {

struct MainWheel {
  plan::Plan plan;  ///< Without the files of the runtime and device wheels.
  archive::Contents contents = {};
  bundle::Manifest::Set set = {};
  std::vector<SetWheel> own_parts = {};
};

/// Gives the bill of materials of a plan, once its files are written.
using SbomMaker = std::function<std::string(const plan::Plan&, const archive::Ledger&)>;

/// `placement` is that of the first install.
MainWheel plan_main_wheel(const PreparedSet& set, const InputFiles& input, const Layout& layout,
                          const plan::Placement& placement, const std::vector<OwnPart>& own_parts,
                          const SbomMaker& make_sbom);

}  // namespace rocwheel::split
