#pragma once

#include <set>

#include "planning.hpp"

namespace rocwheel::plan {

/// The libraries that are reached by a name that cannot be edited, and have no forwarder to answer to it.
std::set<scan::NodeId> find_pinned(const scan::Graph& graph);

/// The GPUs whose plug-ins and data go with a file.
const gpu::Choices& gpus_for(const Planning& inputs, const SetFolders& set, scan::NodeId id);

/// Chooses the libraries' folder, and every file's name in it.
void place_binaries(const Planning& inputs, Placement& placement);

/// Each says how the binaries find each other on its platform.
void link_for_linux(const Planning& inputs, const Placement& placement, Plan& plan);
void link_for_windows(const Planning& inputs, const Placement& placement, Plan& plan);

/// The variables, and what sets them: the Python loader, the environment library, or both.
void plan_variables(const Planning& inputs, const Placement& placement, Plan& plan);

/// Nothing if there are no variables, or if the library cannot be made for the artifact's platform.
std::optional<GeneratedFile> make_environment_library(const Planning& inputs, const Placement& placement,
                                                      const std::vector<Loader::Variable>& variables);

/// Whether the binary is to link that library. A wheel's other binaries have the Python loader.
bool links_environment_library(const Planning& inputs, const scan::Node& node, const std::string& path);

/// Lists what stays outside, and plans the Python code that finds it.
void plan_outside(const Planning& inputs, const SetLinks& links, Plan& plan);

/// The distributions that the providers in `plan.loader` ask for.
void plan_requirements(const Planning& inputs, Plan& plan);

/// The output's name, tags and version.
void plan_name(const Planning& inputs, Plan& plan);

}  // namespace rocwheel::plan
