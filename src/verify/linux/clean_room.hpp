#pragma once

// Runs the probe on an installed artifact, in a child process that can take nothing from the host but what
// the policy allows. Several may run at once.

#include "verify/room.hpp"

namespace rocwheel::verify {

class CleanRoom final : public Room {
 public:
  enum class Mode : std::uint8_t {
    guard,  ///< Refuses what the policy does not allow.
    watch,  ///< Refuses nothing and unsets nothing, and reports all that is opened.
  };

  CleanRoom(const InstalledArtifact& installed, std::string python, Mode mode = Mode::guard);

  [[nodiscard]] ProbeRun run(const Pairs<Job>& job, const Gpu& gpu = {}) const override;
  [[nodiscard]] ProbeRun run_program(const Gpu& gpu) const override;

  /// Has the loader resolve and bind a program without running it.
  [[nodiscard]] ProbeRun link(const scan::Node& program) const;

 private:
  using Judge = ProbeRun(const InstalledArtifact&, Pairs<Event>, const io::Outcome&);

  /// Makes a virtual environment that has the artifact and the distributions of `python_`, and takes its
  /// interpreter.
  void enter_environment();
  [[nodiscard]] io::Command prepare(Strings arguments, bool has_loader) const;
  /// Gives a child a virtual or emulated GPU.
  void attach(const Gpu& gpu, io::Environment& variables, Pairs<Rule>& rules) const;
  [[nodiscard]] ProbeRun start(io::Command command, Pairs<Job> job, const Gpu& gpu, Judge* judge) const;

  Mode mode_;
  Pairs<Rule> rules_;
};

// What a child process may take from the host, in the form in which the guards in probe/ read it.

void add_rules_for_libraries(const InstalledArtifact& installed, Pairs<Rule>& rules);
void add_rules_for_files(const InstalledArtifact& installed, Pairs<Rule>& rules);

/// Ours, less all that would lead ROCm, LLVM or Python to what the user's machine does not have.
/// `has_loader` says that a Python loader will look for the host's ROCm, if the policy takes it from there.
io::Environment clean_environment(const InstalledArtifact& installed, bool has_loader);

}  // namespace rocwheel::verify
