#pragma once

#include <set>

#include "repair/plan/plan.hpp"

namespace rocwheel::plan {

/// The libraries that are reached by a name that cannot be edited, and have no forwarder to answer to it.
std::set<scan::NodeId> find_pinned(const scan::Graph& graph);

/// Whether the edge ends at a shipped file that is found by its name, unlike a companion.
inline bool is_shipped_link(const scan::Graph& graph, const scan::Edge& edge) {
  return graph.ships(edge) && edge.need.link != scan::Link::companion;
}

/// `root` and all that it reaches among the shipped files in `paths`, dependencies first.
inline std::vector<scan::NodeId> placed_closure(const scan::Graph& graph, const Paths& paths,
                                                scan::NodeId root) {
  return graph.closure(
      root, [&](const scan::Edge& edge) { return graph.ships(edge) && paths.contains(*edge.target); });
}

/// The GPUs whose plug-ins and data go with a file.
const gpu::Choices& gpus_for(const Planning& planning, const SetFolders& set, scan::NodeId id);

/// Chooses the libraries' folder, and every file's name in it.
void place_binaries(const Planning& planning, Placement& placement);

/// The folder from which a Windows application's DLLs are searched for; nothing if it gains none.
std::optional<std::string> choose_application_dll_folder(const Planning& planning);
/// Moves or copies each DLL to where a Windows program will look for it.
void place_beside_programs(const Planning& planning, Placement& placement);
/// Refuses a place beside a program from which a DLL would look for its data outside the artifact.
void check_room_for_data(const Planning& planning, const std::string& library, const std::string& data);

/// Each says how the binaries find each other on its platform.
void link_for_linux(const Planning& planning, const Placement& placement, Plan& plan);
void link_for_windows(const Planning& planning, const Placement& placement, const SetLinks& links,
                      Plan& plan);

/// The variables, and what sets them: the Python loader, the environment library, or both.
void plan_variables(const Planning& planning, const Placement& placement, Plan& plan);

/// Lists what stays outside, and plans the Python code that finds it.
void plan_outside(const Planning& planning, const SetLinks& links, Plan& plan);

/// The distributions that the providers in `plan.loader` ask for.
void plan_requirements(const Planning& planning, Plan& plan);

/// The output's name, tags and version.
void plan_name(const Planning& planning, Plan& plan);

}  // namespace rocwheel::plan
