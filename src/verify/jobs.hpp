#pragma once

// What a probe imports and opens before it does anything else.

#include "payload/probe/protocol.hpp"
#include "scan/python/distributions.hpp"
#include "verify/installed.hpp"

namespace rocwheel::verify {

/// The artifact's libraries and extension modules.
Nodes list_openable(const InstalledArtifact& installed);
/// Those that nothing links. A program cannot carry the probe, so it stands for what it links.
Nodes list_roots(const InstalledArtifact& installed);
/// The dotted name of the outermost regular package above a file; "" if there is none that can be imported.
std::string package_around(const scan::Node& node, const scan::PythonPackages& packages);
/// Those packages, for all the roots.
Strings list_packages(const InstalledArtifact& installed);

/// Opens every binary with nothing imported but a repair's loader, and the modules in `after`.
Pairs<Job> job_for_opening(const InstalledArtifact& installed, const Strings& after = {});
/// Imports one module, and says which binaries that has loaded.
Pairs<Job> job_for_import(const InstalledArtifact& installed, const std::string& module);
/// Imports the packages as far as they go, and opens the binaries that nothing links.
Pairs<Job> job_as_user(const InstalledArtifact& installed);
/// Opens the GPU runtime that the artifact would get, and none of the code that uses it.
Pairs<Job> job_for_runtime_alone(const InstalledArtifact& installed);
/// What every Python in a room is told, whatever its job.
Pairs<Job> describe_install(const InstalledArtifact& installed);

}  // namespace rocwheel::verify
