#pragma once

// Divides a main wheel that is too large. Its Python sources, its metadata and what is installed outside
// site-packages stay in it.

#include "set_wheel.hpp"

namespace rocwheel::split {

struct OwnPart {
  std::string project;
  archive::WheelName name;
  std::set<std::string> paths = {};  ///< As members of the main wheel.

  [[nodiscard]] std::string pin() const { return project + "==" + name.version; }
};

/// The further wheels that take some of the packed `members` of `main`; none if it fits in `limit` bytes.
std::vector<OwnPart> divide_own_files(const archive::Wheel& main, const std::vector<archive::Member>& members,
                                      std::uint64_t limit);

/// `manifest` is what its own starts from.
SetWheel make_own_wheel(const OwnPart& part, const archive::Wheel& main,
                        const std::vector<archive::Member>& members, const bundle::Manifest& manifest);

}  // namespace rocwheel::split
