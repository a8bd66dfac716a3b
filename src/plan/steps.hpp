#pragma once

#include <set>

#include "planning.hpp"

namespace rocwheel::plan {

/// The member of the output that each shipped node becomes.
using Paths = std::map<scan::NodeId, std::string>;

/// The libraries that are reached by a name that cannot be edited, and have no forwarder to answer to it.
std::set<scan::NodeId> find_pinned(const scan::Graph& graph);

/// Chooses the libraries' folder, and every file's name in it.
Paths place_binaries(const Planning& inputs, Plan& plan);

/// Each says how the binaries find each other on its platform.
void link_for_linux(const Planning& inputs, const Paths& paths, Plan& plan);
void link_for_windows(const Planning& inputs, const Paths& paths, Plan& plan);

/// The files that the user adds, and the variables that the loader sets.
void plan_additions(const Planning& inputs, const Paths& paths, Plan& plan);

/// Lists what stays outside, and plans the Python code that finds it.
void plan_outside(const Planning& inputs, Plan& plan);

/// The distributions that the providers in `plan.loader` ask for.
void plan_requirements(const Planning& inputs, Plan& plan);

/// The output's name, tags and version.
void plan_name(const Planning& inputs, Plan& plan);

}  // namespace rocwheel::plan
