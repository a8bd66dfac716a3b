#pragma once

// Runs code on an installed Windows artifact, with nothing of the user's PATH but what the policy allows.

#include <atomic>

#include "checks.hpp"
#include "rocwheel/io/scratch.hpp"
#include "room.hpp"
#include "windows_runner.hpp"

namespace rocwheel::verify {

class WindowsRoom final : public Room {
 public:
  explicit WindowsRoom(const Subject& subject);

  /// Why nothing can be run; "" if something can.
  [[nodiscard]] const std::string& obstacle() const { return obstacle_; }
  [[nodiscard]] bool has_python() const { return !python_.empty(); }
  /// For a message, when there is none.
  [[nodiscard]] const std::string& python_advice() const { return python_advice_; }
  [[nodiscard]] const WindowsRunner& runner() const { return *runner_; }
  [[nodiscard]] std::string make_folder() const override;

  /// The folders of the DLLs that the user is to supply, and that this machine has; in Windows' spelling.
  [[nodiscard]] Strings list_outside_folders(bool with_providers) const;
  /// The same for all of the artifact's own DLLs.
  [[nodiscard]] Strings list_own_folders() const;

  /// Runs a program in an empty folder, with `folders` on PATH. Its output has the artifact's paths as
  /// members.
  [[nodiscard]] io::Outcome start(const Strings& arguments, const Strings& folders) const;
  /// The run check, for the options' code and for their program.
  [[nodiscard]] Check check_code() const;
  [[nodiscard]] Check check_program() const;

 private:
  [[nodiscard]] ProbeRun run_probe(const Pairs<Job>& job, const Gpu& gpu) const override;
  [[nodiscard]] io::Command prepare(const Strings& arguments) const;
  [[nodiscard]] io::Outcome start(const io::Command& command, const Strings& folders) const;
  [[nodiscard]] std::string respell_artifact(const std::string& text) const;
  void find_python();

  const Subject& subject_;
  io::ScratchFolder scratch_;
  std::unique_ptr<WindowsRunner> runner_ = find_windows_runner();
  std::string obstacle_, python_, python_advice_;
  mutable std::atomic<unsigned> folders_ = 0;
};

/// Why a part of a Windows artifact cannot be loaded here; "" if it can.
std::string describe_absent_dlls(const Subject& part);

LoadResult check_windows_load(const Subject& whole, const WindowsRoom& room);

}  // namespace rocwheel::verify
