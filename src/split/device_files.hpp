#pragma once

// Which vendored files go in the device wheels.

#include "set.hpp"

namespace rocwheel::split {

/// Whether it has code, data or plug-ins for particular GPUs.
bool differs_between_gpus(const scan::Node& node);

/// Whether it is vendored, and has no place that the user chose.
inline bool goes_with_libraries(const scan::Node& node) {
  return node.is_vendored() && node.destinations.empty();
}

/// The vendored files that have code, data or plug-ins for particular GPUs, and all that need one of these.
/// So the runtime wheel needs no device wheel, and is the same whichever GPUs the set is for.
std::set<scan::NodeId> find_device_files(const scan::Graph& graph);

/// A program runs without Python, so nothing chooses a device wheel for it. Refuses what cannot work, and
/// returns a warning for what works only with one device wheel installed.
Strings check_programs(const Layout& layout, const scan::Graph& graph, const plan::Plan& plan);

}  // namespace rocwheel::split
