#pragma once

// The second step of the load check: each public package and module is imported in a process of its own.

#include <set>

#include "verify/room.hpp"

namespace rocwheel::verify {

/// The public top-level packages and modules of a wheel, and the packages around its binaries.
Strings list_entries(const InstalledArtifact& installed);

struct Imports {
  ProbeRun run;                        ///< The findings of them all.
  Strings entries = {};                ///< Those that imported.
  std::set<std::string> modules = {};  ///< With the other public modules, and the extensions that came along.
  std::map<std::string, std::string> importers =
      {};                                 ///< For each binary that was loaded, the first that did so.
  std::vector<Pairs<Event>> events = {};  ///< Of each import that went well.
};

Imports import_as_user(const InstalledArtifact& installed, const Room& room);

}  // namespace rocwheel::verify
