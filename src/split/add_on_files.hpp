// Which files of a split application go in its add-ons.
#pragma once

#include <set>

#include "rocwheel/plan/plan.hpp"

namespace rocwheel::split {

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
InstallPaths share_out_paths(const archive::Artifact& artifact, const scan::Graph& graph,
                             const plan::Plan& plan);

}  // namespace rocwheel::split
