#pragma once

// Runs code on an installed Windows artifact, with nothing of the user's PATH but what the policy allows.

#include "verify/checks/checks.hpp"

namespace rocwheel::verify {

class WindowsRoom final : public Room {
 public:
  explicit WindowsRoom(const InstalledArtifact& installed);
  ~WindowsRoom() override;

  /// Why nothing can be run; "" if something can.
  [[nodiscard]] const std::string& obstacle() const { return obstacle_; }
  /// For a message, when there is no Python.
  [[nodiscard]] const std::string& python_advice() const { return python_advice_; }
  [[nodiscard]] std::string_view where() const override;
  [[nodiscard]] std::string spell(const std::string& path) const override;

  /// The folders of the DLLs that the user is to supply, and that this machine has; in Windows' spelling.
  [[nodiscard]] Strings list_outside_folders(bool with_providers) const;
  /// The same for all of the artifact's own DLLs.
  [[nodiscard]] Strings list_own_folders() const;

  /// A command with the room's variables, and an empty folder to work in.
  [[nodiscard]] io::Command prepare(const Strings& arguments) const;
  /// Runs it with `folders` on PATH. Its output has the artifact's paths as members.
  [[nodiscard]] io::Outcome start(io::Command command, const Strings& folders) const;
  [[nodiscard]] ProbeRun run(const Pairs<Job>& job, const Gpu& gpu = {}) const override;
  [[nodiscard]] ProbeRun run_program(const Gpu& gpu) const override;

 private:
  [[nodiscard]] std::string respell_artifact(const std::string& text) const;
  void find_python();
  void put_under_wine(io::Command& command, const Strings& folders) const;

  std::string wine_;  ///< "" on Windows itself.
  std::string obstacle_, python_advice_;
};

/// Why a part of a Windows artifact cannot be loaded here; "" if it can.
std::string describe_absent_dlls(const InstalledArtifact& part);

LoadResult check_windows_load(const InstalledArtifact& whole, const WindowsRoom& room);

// Opens DLLs with one of Windows' searches, in a tiny program of its own.

/// How a process is set up, and how it then asks for a DLL. Paths are in Windows' spelling.
struct DllSearch {
  std::string name;         ///< For a message, such as "as host.exe would with LoadLibrary".
  std::uint32_t flags = 0;  ///< Of LoadLibraryEx.
  std::string program_folder = {};
  Strings added = {};   ///< With AddDllDirectory.
  Strings path = {};    ///< On PATH.
  Strings loaded = {};  ///< The DLLs that the process has already.
};

/// Opens each of `roots`, or for a program the DLLs that it links, and then those that they open later.
/// Returns why one does not load; "" if all do. Throws Failure::unavailable if the tester does not start.
std::string try_search(const InstalledArtifact& installed, const WindowsRoom& room,
                       const std::vector<scan::NodeId>& roots, const DllSearch& search);

}  // namespace rocwheel::verify
