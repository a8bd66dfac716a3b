#pragma once

// The source package behind the extra "device-auto". A wheel's requirements are fixed when it is built, so
// this one is built by the user's installer, and then requires the device wheels for that machine.

#include "set.hpp"

namespace rocwheel::split {

struct Selector {
  std::string project, version;
  archive::Contents contents;

  [[nodiscard]] std::string pin() const { return project + "==" + version; }
  [[nodiscard]] std::string file_name() const;
};

/// Nothing if there is no device wheel to choose.
std::optional<Selector> make_selector(const InputFiles& input, const Layout& layout);

}  // namespace rocwheel::split
