#pragma once

// Judges a finished artifact, whoever made it, as the user's machine would.

#include "scan/scanner.hpp"

namespace rocwheel::verify {

/// What a request says, and what a stage adds to it.
struct Options : api::CheckOptions {
  gpu::Choices gpus;  ///< Targets that every binary must have; the first is compiled for.
  scan::Options scan;
  /// Other wheels that are installed into the same folder. The checks treat them all as one install.
  std::vector<const archive::Artifact*> siblings = {};
  std::map<std::string, std::string> variables = {};  ///< Set in each child process.
  Strings pruned_for = {};  ///< The --gfx that a repair pruned the artifact with, for advice.
  /// If there are any, the load check must pass a second time, with these in place of `variables`.
  std::map<std::string, std::string> variables_for_second_load = {};
};

/// One check from its outcomes on several GPUs or installs: failed if one failed, else skipped if one was,
/// else passed.
Check merge(const Checks& parts);

/// Refuses what cannot be carried out, and so saves a repair that would be refused only at its end.
void validate(const Options& options);

Result verify(const archive::Artifact& artifact, const policy::Policy& policy, const Options& options);

}  // namespace rocwheel::verify
