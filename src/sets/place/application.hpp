// A split application: the base, and for each entry of --gfx an add-on that unpacks over it. Every add-on has
// the same paths for its libraries, so the base is the same for all of them.
#pragma once

#include "sets/place/set.hpp"

namespace rocwheel::sets {

/// The base's first part comes first. Logs the plan's warnings.
PlannedOutputs plan_application(const PreparedSet& set);

/// The base, an add-on, or a part of one of them.
struct ApplicationPart {
  std::string suffix;  ///< Of its name, such as "-rocm-gfx942-part2". The base's first part has none.
  std::optional<std::size_t> install;  ///< That of its add-on; nothing for the base.
  std::set<std::string> paths;
  std::size_t number = 0;  ///< Among the parts of the base, or of its add-on.
};

// Ties the archives of a split application to each other, so that a mixed folder does not run.

/// Which of the application's binaries link the guard, and under what name.
plan::SetLinks::Guard plan_guard(const PreparedInput& input, const plan::Placement& placement);

/// What an archive leaves in the folder, to say that it was unpacked.
struct Stamp {
  std::string archive;  ///< Its file name.
  std::string path, digest;
};

/// The files of the guard, for the base. `stamps` has one for each of `parts`; a draft has neither.
std::vector<plan::GeneratedFile> make_guard(const PreparedSet& set, const plan::Placement& placement,
                                            const std::vector<ApplicationPart>& parts,
                                            const std::vector<Stamp>& stamps);

}  // namespace rocwheel::sets
