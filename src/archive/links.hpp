// Where an archive's links lead once it is unpacked.
#pragma once

#include <map>

#include "rocwheel/archive/artifact.hpp"

namespace rocwheel::archive {

/// For each link, the path that it ends at, whether or not a member has it. One that leaves the archive gives
/// a path that starts with "/" or "..".
std::map<std::string, std::string> follow_links(const std::vector<Member>& members);

}  // namespace rocwheel::archive
