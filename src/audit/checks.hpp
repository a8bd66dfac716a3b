#pragma once

#include "rocwheel/audit/findings.hpp"

namespace rocwheel::audit {

/// What is needed, and whether it is there and allowed.
void check_dependencies(const Examination& subject, Findings& findings);
/// Whether the ROCm libraries and device code fit together.
void check_rocm(const Examination& subject, Findings& findings);
/// The artifact's own files.
void check_files(const Examination& subject, Findings& findings);

/// "Install the package X (ROCm 6.x)", or what else can be said of where a library comes from.
std::string advise_install(const policy::Policy& policy, const std::string& name);

}  // namespace rocwheel::audit
