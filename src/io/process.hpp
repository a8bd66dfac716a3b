#pragma once

#include <map>

#include "io/text.hpp"

namespace rocwheel::io {

using Environment = std::map<std::string, std::string>;

Environment current_environment();

/// The program that `name` means: itself if it has a slash, else the first on PATH. "" if there is none.
std::string find_program(const std::string& name);

struct Command {
  Strings arguments;  ///< The first is the program's path.
  Environment environment = current_environment();
  std::string folder = {};  ///< Its working folder; "" for ours.
  double timeout_seconds = 600;
  bool has_fixed_addresses = false;  ///< Turns Linux's address randomisation off for it.
};

struct Outcome {
  int exit_code = 0;
  int signal = 0;
  bool timed_out = false;
  std::string output;  ///< Stdout and stderr together. Of a flood, only the start and the end are kept.

  [[nodiscard]] bool ok() const { return exit_code == 0 && signal == 0 && !timed_out; }
  /// "exited with 3", "was killed by SIGSEGV" or "did not finish in time".
  [[nodiscard]] std::string describe() const;
};

inline void append_output(std::string& output, std::string_view more) {
  constexpr std::size_t kKeptAtEachEnd = 4'000'000;
  if (output.append(more).size() > 3 * kKeptAtEachEnd) output.erase(kKeptAtEachEnd, kKeptAtEachEnd);
}

/// Runs a program with no shell and no input. It gets a process group of its own, which is killed
/// before this returns or throws; the program also dies if we are killed.
Outcome run(const Command& command);

}  // namespace rocwheel::io
