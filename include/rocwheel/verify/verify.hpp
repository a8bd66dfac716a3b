#pragma once

// Judges a finished artifact, whoever made it, as the user's machine would.

#include <cstdint>
#include <string>
#include <vector>

#include "rocwheel/archive/artifact.hpp"
#include "rocwheel/policy/policy.hpp"
#include "rocwheel/scan/scanner.hpp"

namespace rocwheel::verify {

enum class Status : std::uint8_t { passed, failed, skipped };

std::string_view to_string(Status status);

struct Check {
  std::string name;
  Status status = Status::skipped;
  std::string detail;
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
};

struct Result {
  std::vector<Check> checks;  ///< Always static, load, compile, launch and run.
  Strings not_run;            ///< The required checks that were skipped.

  [[nodiscard]] bool failed() const;
  [[nodiscard]] bool ok() const { return !failed() && not_run.empty(); }
};

Result verify(const archive::Artifact& artifact, const policy::Policy& policy, const Options& options);

}  // namespace rocwheel::verify
