#pragma once

// Judges a finished artifact, whoever made it, as the user's machine would.

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "rocwheel/archive/artifact.hpp"
#include "rocwheel/policy/policy.hpp"
#include "rocwheel/scan/scanner.hpp"

namespace rocwheel::verify {

enum class Status : std::uint8_t { passed, failed, skipped };

std::string_view to_string(Status status);

/// In the order of Result::checks.
enum class Kind : std::uint8_t { static_check, load, compile, launch, run, device };

/// The words that fill Check::name.
std::string_view to_string(Kind kind);

struct Check {
  std::string name;
  Status status = Status::skipped;
  std::string detail;
  Kind kind = Kind::static_check;
  bool emulated = false;  ///< It ran under AMD's emulator, and on no real GPU.
};

enum class Level : std::uint8_t {
  none,
  static_only,
  load,       ///< static and load, both required.
  automatic,  ///< Whatever this machine can run.
  gpu,        ///< All, with launch required.
};

struct Options {
  Level level = Level::automatic;
  std::string python;  ///< "" to look for one that suits the wheel.
  std::string code;    ///< For the run check.
  gpu::Choices gpus;   ///< Targets that every binary must have; the first is compiled for.
  double timeout_seconds = 300;
  scan::Options scan;
  Strings emulate = {};       ///< GPUs on which AMD's emulator is to run the launch and run checks.
  std::string emulator = {};  ///< Its prefix; "" to look for it.
  /// Other wheels that are installed into the same folder. The checks treat them all as one install.
  std::vector<const archive::Artifact*> companions = {};
  std::map<std::string, std::string> variables = {};  ///< Set in each child process.
  Strings pruned_for = {};  ///< The --gfx that a repair pruned the artifact with, for advice.
  /// If there are any, the load check must pass a second time, with these in place of `variables`.
  std::map<std::string, std::string> variables_for_second_load = {};
  /// Run the checks in a new environment, into which pip or uv has installed what the wheel requires.
  bool install_requirements = false;
  /// For the run check: a program, by its path in the artifact, and its arguments, quoted as for a shell.
  std::string program = {};
  bool runs_on_virtual_gpu = false;  ///< The run check gets it in place of the machine's own GPUs.

  [[nodiscard]] bool has_something_to_run() const { return !code.empty() || !program.empty(); }
};

struct Result {
  std::vector<Check> checks;  ///< Always one of each Kind, in that order.
  Strings not_run;            ///< The required checks that were skipped.

  [[nodiscard]] const Check& check(Kind kind) const;
  [[nodiscard]] bool failed() const;
  [[nodiscard]] bool ok() const { return !failed() && not_run.empty(); }
};

/// Refuses an `emulate` that names no GPU, or that the level would not reach. It saves a repair that would be
/// refused only at its end.
void validate_emulation(const Options& options);

Result verify(const archive::Artifact& artifact, const policy::Policy& policy, const Options& options);

}  // namespace rocwheel::verify
