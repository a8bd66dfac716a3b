#pragma once

// What a child process may take from the host, in the form in which the guards in probe/ read it.

#include "checks.hpp"
#include "probe/protocol.hpp"
#include "rocwheel/io/process.hpp"

namespace rocwheel::verify {

std::string escape_glob(const std::string& text);

Pairs<Rule> rules_for_libraries(const Subject& subject);
Pairs<Rule> rules_for_files(const Subject& subject);

/// Ours, less all that would lead ROCm, LLVM or Python to what the user's machine does not have.
/// `has_loader` says that a Python loader will look for the host's ROCm, if the policy takes it from there.
io::Environment clean_environment(const Subject& subject, bool has_loader);

}  // namespace rocwheel::verify
