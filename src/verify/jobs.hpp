#pragma once

// What a probe imports and opens before it does anything else.

#include "payload/probe/protocol.hpp"
#include "verify/installed.hpp"

namespace rocwheel::verify {

/// The outermost regular package above each library of a wheel that Python code would have to open itself.
Strings packages_around_libraries(const InstalledArtifact& installed);

/// Imports the packages that a user would, and opens the binaries that nothing links.
Pairs<Job> job_as_user(const InstalledArtifact& installed);

/// As `job_as_user`, and then imports every module and opens every library.
Pairs<Job> job_for_everything(const InstalledArtifact& installed);

/// Opens the GPU runtime that the artifact would get, and none of the code that uses it.
Pairs<Job> job_for_runtime_alone(const InstalledArtifact& installed);

/// Runs the user's code, and nothing before it.
Pairs<Job> job_for_code(const InstalledArtifact& installed);

}  // namespace rocwheel::verify
