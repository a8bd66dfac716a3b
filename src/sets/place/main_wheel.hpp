#pragma once

// The source package behind the extra "device-auto". A wheel's requirements are fixed when it is built, so
// this one is built by the user's installer, and then requires the device wheels for that machine.

#include "sets/place/own_parts.hpp"

namespace rocwheel::sets {

struct Selector {
  std::string project, version;
  archive::Contents contents;

  [[nodiscard]] std::string pin() const { return project + "==" + version; }
  [[nodiscard]] std::string file_name() const;
};

/// Nothing if there is no device wheel to choose.
std::optional<Selector> make_selector(const PreparedInput& input, const Layout& layout);

// What an input becomes: the main wheel of a set, and its own parts.

struct MainWheel {
  plan::Plan plan;  ///< Without the files of the runtime and device wheels.
  archive::Contents contents = {};
  scan::Manifest::Set set = {};
  std::vector<SetWheel> own_parts = {};
  std::optional<Selector> selector = {};
};

/// `placement` is that of the first install. The result refers to the input's artifact and graph.
MainWheel plan_main_wheel(const PreparedSet& set, const PreparedInput& input, const Layout& layout,
                          const plan::Placement& placement, const std::vector<OwnPart>& own_parts);

/// The parts that it needs to fit the set's limit, from drafts of it.
std::vector<OwnPart> divide_main_wheel(const PreparedSet& set, const PreparedInput& input,
                                       const Layout& layout, const plan::Placement& placement);

}  // namespace rocwheel::sets
