#pragma once

// What pip has installed, as each distribution's RECORD tells it.

#include <map>
#include <optional>
#include <set>

#include "host.hpp"

namespace rocwheel::scan {

struct Distribution {
  std::string name;  ///< As its METADATA spells it.
  std::string site;
  /// The paths from `site`, by file name in lower case.
  std::multimap<std::string, std::string> libraries = {};
  std::set<std::string> packages = {};  ///< Its top-level regular packages.
};

/// The dist-info folders in these site folders, by normalised name. An earlier site wins.
std::map<std::string, std::string> list_installed(const Host& host, const Strings& sites);

Distribution read_distribution(const Host& host, const std::string& dist_info);

/// The path from the site folder of the file that a loader takes for `library`; nothing if there is none.
std::optional<std::string> find_library_in(const Host& host, const Distribution& distribution,
                                           const std::string& library);

/// The folders whose distributions could have installed this file.
Strings list_sites_around(const Host& host, const std::string& file);

}  // namespace rocwheel::scan
