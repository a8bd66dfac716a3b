#pragma once
// Divides a main wheel that is too large.
//
// pip deletes what an old wheel listed, whoever has installed it since, so no path may ever pass to a part. A
// library that leaves gets the part's name at the end of its own, and a forwarder keeps its place. Nothing
// can stand in for any other file, so those stay. As few as possible leave: the largest.

#include "sets/place/set_wheel.hpp"

namespace rocwheel::sets {

struct OwnPart {
  std::string project;
  archive::WheelName name;
  std::set<std::string> paths = {};  ///< With their new names, as members of the main wheel.
  std::string suffix = {};           ///< What those names end with.

  [[nodiscard]] std::string pin() const { return project + "==" + name.version; }
  /// As the other wheels of a set have one.
  [[nodiscard]] std::string marker(const archive::Wheel& main) const;
};

/// Gives the libraries that are in the parts their new names, and forwarders their old ones.
void forward_to_parts(const PreparedInput& input, const std::vector<OwnPart>& parts, plan::Plan& plan);

/// The further wheels that take some of the packed `members` of `main`; none if it fits the set's limit.
std::vector<OwnPart> divide_own_files(const PreparedSet& set, const PreparedInput& input,
                                      const archive::Wheel& main,
                                      const std::vector<archive::Member>& members);

/// A limit under which the same members can be divided, if need be with all in parts that can leave.
std::uint64_t least_limit_for_own_files(const PreparedInput& input, const archive::Wheel& main,
                                        const std::vector<archive::Member>& members);

SetWheel make_own_wheel(const PreparedSet& set, const OwnPart& part, const archive::Wheel& main,
                        const std::vector<archive::Member>& members);

}  // namespace rocwheel::sets
