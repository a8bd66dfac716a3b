#pragma once

// Runs an unrepaired artifact with nothing refused, and compares what it opened with what a repair would
// ship.

#include "policy/borrowing.hpp"
#include "verify/verify.hpp"

namespace rocwheel::verify {

struct Trace {
  /// Something that was opened, and that the policy would not have bundled.
  struct Miss {
    enum class Kind : std::uint8_t {
      library,
      data,
      header,
      program,        ///< Or a plug-in, in a place that follows its library's.
      fixed_plug_in,  ///< It is opened from a folder that does not move with the artifact.
    };

    Kind kind = Kind::library;
    std::string path;
    std::string asker;  ///< The path of the library that opened it; "" for the artifact's own code.
  };

  std::string gpu;  ///< What it ran on, in words.
  std::vector<Miss> misses;
  std::string trouble;   ///< How the code failed, if it did. What it opened until then still counts.
  Strings symbols = {};  ///< The exports of vendored libraries that were looked up by name, in order.
  std::vector<policy::Borrowing> borrowings = {};  ///< From distributions that the wheel does not require.
};

/// Runs the options' code and program: under the emulator if that is asked for, else on a real GPU, else on a
/// virtual one.
Trace trace(const archive::Artifact& artifact, const policy::Policy& policy, const Options& options);

/// A policy that extends `base`, which is a built-in policy's name or a file's path, and ships the misses.
std::string trace_as_policy(const Trace& trace, const policy::Policy& policy, const std::string& base);

}  // namespace rocwheel::verify
