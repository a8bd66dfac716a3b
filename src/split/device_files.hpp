#pragma once

// Which vendored files go in the device wheels.

#include "set.hpp"

namespace rocwheel::split {

/// The vendored files that differ between GPUs: those that were pruned, those whose data or plug-ins are for
/// particular GPUs, and whatever must lie beside one of these.
std::set<scan::NodeId> find_device_files(const scan::Graph& graph, const PreparedByDevice& files);

/// A program runs without Python, so nothing chooses a device wheel for it. Refuses what cannot work, and
/// returns a warning for what works only with one device wheel installed.
Strings check_programs(const Layout& layout, const scan::Graph& graph, const plan::Plan& plan);

}  // namespace rocwheel::split
