#pragma once

// One run of the probe in a child process, and what its events mean.

#include "checks.hpp"
#include "probe/protocol.hpp"
#include "rocwheel/io/process.hpp"

namespace rocwheel::verify {

struct Problem {
  std::string text;
  std::string file = {};            ///< The binary that was being tried, if there was one.
  std::optional<Event> event = {};  ///< The outcome that it stands for.
  bool ended_the_run = false;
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
  /// The problems and the end of the output, or else the obstacle.
  [[nodiscard]] std::string describe_trouble() const;
  /// Failed if there are problems, else skipped if there is an obstacle, else passed with `detail`.
  [[nodiscard]] Check conclude(Kind kind, const std::string& detail) const;
};

/// As Outcome::describe, with the flag that a time-out calls for.
std::string describe_ending(const Subject& subject, const io::Outcome& outcome);

ProbeRun judge_probe(const Subject& subject, Pairs<Event> events, const io::Outcome& outcome);

/// For a run of the options' program.
ProbeRun judge_program(const Subject& subject, Pairs<Event> events, const io::Outcome& outcome);

/// For the loader's listing of what a program links.
ProbeRun judge_listing(const Subject& subject, Pairs<Event> events, const io::Outcome& outcome);

}  // namespace rocwheel::verify
