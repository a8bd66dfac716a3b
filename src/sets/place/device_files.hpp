#pragma once

// Which vendored files go in the device wheels.

#include <set>

#include "sets/place/set.hpp"

namespace rocwheel::sets {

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

// Which files of a split application go in its add-ons.

/// Whether it is one of the application's own programs. These stay in the base, with the code of every GPU.
bool is_own_program(const scan::Node& node);

/// The files that differ between GPUs, and all that the rest of the application can start without.
std::set<scan::NodeId> find_add_on_files(const scan::Graph& graph);

/// The programs that link one of `files`.
Strings list_programs_needing(const scan::Graph& graph, const std::set<scan::NodeId>& files);

/// The paths of everything in one install, without the records that a repair adds.
struct InstallPaths {
  std::set<std::string> base, add_on;
};
InstallPaths divide_paths(const archive::Artifact& artifact, const scan::Graph& graph,
                          const plan::Plan& plan);

}  // namespace rocwheel::sets
