#pragma once

// Where an installed artifact's code is run: the clean room for a Linux one, and the Windows room.

#include <atomic>

#include "io/scratch.hpp"
#include "verify/probe_run.hpp"

namespace rocwheel::verify {

class Room {
 public:
  /// Writes the probe's files. Without a `python`, a small program carries the probe.
  Room(const InstalledArtifact& installed, std::string python);
  Room(const Room&) = delete;
  Room& operator=(const Room&) = delete;
  virtual ~Room() = default;

  [[nodiscard]] virtual ProbeRun run(const Pairs<Job>& job, const Gpu& gpu = {}) const = 0;
  /// Runs the options' code, and nothing before it.
  [[nodiscard]] ProbeRun run_code(const Gpu& gpu) const {
    return run(Pairs<Job>().add(Job::code, installed_.options.code), gpu);
  }
  /// Runs the options' program, in the user's working folder.
  [[nodiscard]] virtual ProbeRun run_program(const Gpu& gpu) const = 0;
  /// " under Wine", or "".
  [[nodiscard]] virtual std::string_view where() const { return ""; }
  /// An absolute path of the host's, as the room's programs spell it.
  [[nodiscard]] virtual std::string spell(const std::string& path) const { return path; }

  [[nodiscard]] bool has_python() const { return !python_.empty(); }
  /// A new, empty folder that goes when the room does.
  [[nodiscard]] std::string make_folder() const;
  /// The GPUs of this kind on which to try `part`. For NVIDIA's there are only real ones.
  [[nodiscard]] std::vector<Gpu> make_gpus(const InstalledArtifact& part, GpuKind kind) const;

 protected:
  /// A command with these variables and the options', empty caches, and an empty folder to work in.
  [[nodiscard]] io::Command make_command(Strings arguments, io::Environment variables) const;
  /// Gives the command a job, in a new folder of the protocol. Returns that folder.
  std::string hand_over(io::Command& command, const Pairs<Job>& job) const;
  /// The options' program by its installed path, with its arguments.
  [[nodiscard]] Strings program_command() const;

  const InstalledArtifact& installed_;
  std::string python_;
  io::ScratchFolder scratch_;

 private:
  mutable std::atomic<unsigned> folders_ = 0;
};

/// The member that `options.program` starts with. Refuses a name that fits none, or several.
const archive::Member& find_program_member(const InstalledArtifact& installed);

}  // namespace rocwheel::verify
