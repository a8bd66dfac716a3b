#pragma once

// Divides a main wheel that is too large. A project's own paths are fixed, so an upgrade can lose a file that
// passes to a part. As few as possible leave: the largest.

#include "set_wheel.hpp"

namespace rocwheel::split {

struct OwnPart {
  std::string project;
  archive::WheelName name;
  std::set<std::string> paths = {};  ///< As members of the main wheel.

  [[nodiscard]] std::string pin() const { return project + "==" + name.version; }
  /// As the other wheels of a set have one.
  [[nodiscard]] std::string marker(const archive::Wheel& main) const;
};

/// Python sources, metadata and what is installed outside site-packages never leave the main wheel.
bool can_leave(const archive::Wheel& main, const archive::Member& member);

/// The further wheels that take some of the packed `members` of `main`; none if it fits the set's limit.
std::vector<OwnPart> divide_own_files(const PreparedSet& set, const archive::Wheel& main,
                                      const std::vector<archive::Member>& members);

SetWheel make_own_wheel(const PreparedSet& set, const OwnPart& part, const archive::Wheel& main,
                        const std::vector<archive::Member>& members);

}  // namespace rocwheel::split
