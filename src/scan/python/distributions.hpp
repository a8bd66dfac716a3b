#pragma once

// What pip has installed, as each distribution's RECORD tells it.

#include <set>

#include "formats/archive/artifact.hpp"
#include "scan/host.hpp"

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

// The regular packages of a wheel: the folders whose __init__.py runs before anything below them is imported.

class PythonPackages {
 public:
  /// `shared` has the __init__.py members that other distributions install too, which do not count.
  explicit PythonPackages(const archive::Artifact& artifact, const std::set<std::string>& shared = {});

  /// Each package's folder, from site-packages, with its __init__.py member.
  [[nodiscard]] const std::map<std::string, std::string>& all() const { return inits_; }
  /// The folder of the outermost package that is `folder` or holds it; "" if there is none.
  [[nodiscard]] std::string outermost(std::string folder) const;

 private:
  std::map<std::string, std::string> inits_;
};

}  // namespace rocwheel::scan
