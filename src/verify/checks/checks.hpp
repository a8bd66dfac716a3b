#pragma once

// The checks. A call of one that needs a GPU is for one GPU, or for all of the machine's real ones.

#include <set>

#include "verify/linux/clean_room.hpp"

namespace rocwheel::verify {

Check check_static(const InstalledArtifact& installed);
Check check_compile(const InstalledArtifact& installed, const Room& room);

/// The public top-level packages and modules of a wheel, and the packages around its binaries.
Strings list_entries(const InstalledArtifact& installed);

struct Imports {
  ProbeRun run;                        ///< The findings of them all.
  Strings entries = {};                ///< Those that imported.
  std::set<std::string> modules = {};  ///< With the other public modules, and the extensions that came along.
  std::map<std::string, Strings> importers = {};  ///< For each binary that was loaded, those that did so.
  std::vector<Pairs<Event>> events = {};          ///< Of each import that went well.
};

/// The second step of the load check.
Imports import_as_user(const InstalledArtifact& installed, const Room& room);

struct LoadResult {
  Check check;
  bool is_usable = true;  ///< False if the other checks would only meet the same fault.
};

LoadResult check_load(const InstalledArtifact& whole, const CleanRoom& room);

/// The device check on a virtual GPU, and the launch check on an emulated one.
Check check_simulated_gpu(const InstalledArtifact& installed, const Room& room, const Gpu& gpu);

/// The launch check.
Check check_real_gpus(const InstalledArtifact& installed, const Room& room);

/// The run check, for the options' code and for their program.
Check check_run(const Room& room, const Gpu& gpu);
Check check_program(const InstalledArtifact& installed, const Room& room, const Gpu& gpu);

}  // namespace rocwheel::verify
