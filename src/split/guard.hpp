// Ties the archives of a split application to each other, so that a mixed folder does not run.
#pragma once

#include "split/application.hpp"

namespace rocwheel::split {

/// Which of the application's binaries link the guard, and under what name.
plan::SetLinks::Guard plan_guard(const InputFiles& input, const plan::Placement& placement);

/// What an archive leaves in the folder, to say that it was unpacked.
struct Stamp {
  std::string archive;  ///< Its file name.
  std::string path, digest;
};

/// The files of the guard, for the base. `stamps` has one for each of `parts`; a draft has neither.
std::vector<plan::GeneratedFile> make_guard(const PreparedSet& set, const plan::Placement& placement,
                                            const std::vector<ApplicationPart>& parts,
                                            const std::vector<Stamp>& stamps);

}  // namespace rocwheel::split
