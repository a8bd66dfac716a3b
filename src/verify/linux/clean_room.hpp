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

  [[nodiscard]] bool holds(const std::string& path) const;
  /// Whether the file lies among the interpreter's distributions.
  [[nodiscard]] bool is_in_a_site(const std::string& path) const;

 private:
  struct Child;
  using Judge = ProbeRun(const InstalledArtifact&, Pairs<Event>, const io::Outcome&);

  [[nodiscard]] Child prepare(Strings arguments, bool has_loader) const;
  void equip(Child& child, const Gpu& gpu) const;
  [[nodiscard]] ProbeRun start(Child child, const Pairs<Job>& job, Judge* judge) const;

  Strings sites_;
  Mode mode_;
  Pairs<Rule> library_rules_, file_rules_;
};

/// Puts links to the distributions of these site folders beside an installed wheel. Those folders stay as
/// they are.
void join_sites(const InstalledArtifact& installed, const Strings& sites);

// What a child process may take from the host, in the form in which the guards in probe/ read it.

Pairs<Rule> rules_for_libraries(const InstalledArtifact& installed);
Pairs<Rule> rules_for_files(const InstalledArtifact& installed);

/// Ours, less all that would lead ROCm, LLVM or Python to what the user's machine does not have.
/// `has_loader` says that a Python loader will look for the host's ROCm, if the policy takes it from there.
io::Environment clean_environment(const InstalledArtifact& installed, bool has_loader);

}  // namespace rocwheel::verify
