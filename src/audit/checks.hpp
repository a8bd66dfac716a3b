#pragma once

#include "audit/findings.hpp"

namespace rocwheel::audit {

/// What is needed, and whether it is there and allowed.
void check_dependencies(const Examination& examination, Findings& findings);
/// Whether the ROCm libraries and device code fit together.
void check_rocm(const Examination& examination, Findings& findings);
/// Whether each part has code for the GPUs that were asked for.
void check_targets(const Examination& examination, Findings& findings);
/// Whether the ROCm libraries come from one release, and the one that the artifact was built for.
void check_releases(const Examination& examination, Findings& findings);
/// What goes wrong beside the other libraries of the process.
void check_coexistence(const Examination& examination, Findings& findings);
/// What other distributions hold.
void check_borrowing(const Examination& examination, Findings& findings);
/// The tags and records of each of `subject.packages`.
void check_packages(const Examination& examination, Findings& findings);
/// Whether what the user asked for is shipped.
void check_requests(const Examination& examination, Findings& findings);
/// What the compiler, the build system or another repair tool has left in the binaries.
void check_build(const Examination& examination, Findings& findings);
/// The artifact's own files.
void check_files(const Examination& examination, Findings& findings);

/// "Install the package X (ROCm 6.x)", or what else can be said of where a library comes from.
std::string advise_install(const policy::Policy& policy, const std::string& name);

/// How to borrow a library; "" if no distribution is known to have it.
std::string advise_borrowing(const Examination& examination, const std::string& library);

}  // namespace rocwheel::audit
