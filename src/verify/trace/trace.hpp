#pragma once

// Runs an unrepaired artifact with nothing refused, and compares what it opened with what a repair would
// ship.

#include "policy/borrowing.hpp"
#include "verify/verify.hpp"

namespace rocwheel::verify {

/// What was opened, and what the policy would not have bundled.
struct Trace {
  /// What one library opened: libraries by their names, and other files by the way from it to them.
  struct Needs {
    Strings libraries, data, companions;
  };

  Strings libraries;                       ///< The paths of those that the artifact's own code opened.
  std::map<std::string, Needs> catalogue;  ///< By the opener's key.
  Strings headers;
  Strings elsewhere;     ///< Files that do not move with their opener, each with its name.
  std::string gpu;       ///< What it ran on, in words.
  std::string trouble;   ///< How the code failed, if it did. What it opened until then still counts.
  Strings symbols = {};  ///< The exports of vendored libraries that were looked up by name, in order.
  std::vector<policy::Borrowing> borrowings = {};  ///< From distributions that the wheel does not require.
};

/// Runs the options' code and program: under the emulator if that is asked for, else on a real GPU, else on a
/// virtual one.
Trace trace(const archive::Artifact& artifact, const policy::Policy& policy, const Options& options);

/// A policy that extends `base`, which is a built-in policy's name or a file's path, and ships all of that.
std::string trace_as_policy(const Trace& trace, const policy::Policy& policy, const std::string& base);

}  // namespace rocwheel::verify
