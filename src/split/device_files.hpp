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

/// Refuses a Windows program that needs a device wheel's DLL, since it finds DLLs only beside itself.
void check_windows_programs(const Layout& layout, const scan::Graph& graph, const plan::Plan& plan);

}  // namespace rocwheel::split
