#pragma once

// What a probe imports and opens before it does anything else.

#include "checks.hpp"
#include "probe/protocol.hpp"

namespace rocwheel::verify {

/// The Python loaders that a repair has added.
Strings loader_modules(const archive::Artifact& artifact);

/// The outermost regular package above each library of a wheel that Python code would have to open itself.
Strings packages_around_libraries(const Subject& subject);

/// Imports the packages that a user would, and opens the binaries that nothing links.
Pairs<Job> job_as_user(const Subject& subject);

/// As `job_as_user`, and then imports every module and opens every library.
Pairs<Job> job_for_everything(const Subject& subject);

/// Opens the GPU runtime that the artifact would get, and none of the code that uses it.
Pairs<Job> job_for_runtime_alone(const Subject& subject);

/// Runs the user's code, and nothing before it.
Pairs<Job> job_for_code(const Subject& subject);

}  // namespace rocwheel::verify
