#pragma once

// Which wheel of a set each file goes in, and how the files find each other from there.

#include "layout.hpp"
#include "plan/planning.hpp"

namespace rocwheel::split {

/// The prepared files for each device wheel, in the layout's order; one set of them if there is none.
using PreparedByDevice = std::vector<plan::Prepared>;

/// The vendored files that differ between GPUs: those that were pruned, those whose data or plug-ins are for
/// particular GPUs, and whatever must lie beside one of these.
std::set<scan::NodeId> find_device_files(const scan::Graph& graph, const PreparedByDevice& files);

/// The files to plan with. A library has one name in all device wheels, since the main wheel links that name.
plan::Prepared name_alike(const PreparedByDevice& files);

/// What the user adds, or points a variable at, is planned in the runtime wheel's folder. This moves it to
/// the device wheel's if it is in a folder where a library of that wheel looks for data.
void follow_device_libraries(const Layout& layout, const scan::Graph& graph, plan::Plan& plan);

/// Makes each search path that leads to the first device wheel lead to the others too. So with one of them
/// installed, the system's loader needs no help.
void reach_every_device(const Layout& layout, plan::Plan& plan);

/// A program runs without Python, so nothing chooses a device wheel for it. Refuses what cannot work, and
/// returns a warning for what works only with one device wheel installed.
Strings check_programs(const Layout& layout, const scan::Graph& graph, const plan::Plan& plan);

/// The part of a plan that writes the paths which `keep` accepts.
plan::Plan keep_paths(plan::Plan plan, const std::function<bool(const std::string&)>& keep);

/// The files of one home, at their own paths.
plan::Plan plan_home(const Layout& layout, const Home& home, const scan::Graph& graph,
                     const plan::Plan& whole);

}  // namespace rocwheel::split
