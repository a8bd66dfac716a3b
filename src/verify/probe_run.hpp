#pragma once

// One run of the probe in a child process, and what its events mean.

#include "verify/gpu/gpus.hpp"

namespace rocwheel::verify {

struct Problem {
  std::string text;
  std::string file = {};            ///< The binary that was being tried, if there was one.
  std::optional<Event> event = {};  ///< The outcome that it stands for.
  std::string subject = {};  ///< What had it, such as "import p". Those with one text are said together.
};

struct ProbeRun {
  Pairs<Event> events;
  std::vector<Problem> problems;
  std::string obstacle;  ///< Why the check could not be made, or not in full.
  Strings notes;         ///< Worth saying, and no fault.
  std::string output;
  std::string root;         ///< Where the artifact is installed, which no message mentions.
  bool is_limited = false;  ///< The obstacle is a limit of this machine.

  void add_problem(std::string text) { problems.push_back({std::move(text)}); }
  /// Skips the check for a limit that was reached. If `limit` is "", the problem stands.
  void blame(const std::string& limit, Problem problem);
  /// Whether the check was made in full, and found no fault.
  [[nodiscard]] bool went_well() const { return problems.empty() && obstacle.empty(); }
  /// Takes on the findings of another run.
  void absorb(const ProbeRun& other);
  /// The problems and the output, or else the obstacle.
  [[nodiscard]] std::string describe_trouble() const;
  /// Failed if there are problems, else skipped if there is an obstacle, else passed with `detail`.
  [[nodiscard]] Check conclude(Kind kind, const std::string& detail) const;
};

/// As Outcome::describe, with the flag that a time-out calls for.
std::string describe_ending(const InstalledArtifact& installed, const io::Outcome& outcome);

ProbeRun judge_probe(const InstalledArtifact& installed, Pairs<Event> events, const io::Outcome& outcome);

/// For a run of the options' program.
ProbeRun judge_program(const InstalledArtifact& installed, Pairs<Event> events, const io::Outcome& outcome);

/// For the loader's listing of what a program links.
ProbeRun judge_listing(const InstalledArtifact& installed, Pairs<Event> events, const io::Outcome& outcome);

// What the events mean for a check: outcomes.cpp has those of importing and opening, and leaks.cpp those of
// the clean room's guards.

/// Adds the run's problems, obstacle and notes. `leaks` names the libraries that are problems already.
void judge_outcomes(const InstalledArtifact& installed, const Strings& leaks, ProbeRun& run);
/// Returns the names of the refused libraries that are problems. `survived` says that nothing else went
/// wrong.
Strings judge_leaks(const InstalledArtifact& installed, bool survived, ProbeRun& run);
/// A limit, or what a library looked for and did not get, may be why a step failed. Alone it is no fault.
void explain_failures(ProbeRun& run);
/// Skips the check, or just this submodule, if an absent requirement may hold the `missed` modules. True if
/// it did.
bool blame_requirement(const InstalledArtifact& installed, const std::string& module,
                       const std::string& error, const Strings& missed, ProbeRun& run);
std::string describe_absence(const std::string& library);

}  // namespace rocwheel::verify
