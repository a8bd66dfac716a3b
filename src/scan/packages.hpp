#pragma once

// Which package a file on this machine came from, and where its licence is.

#include <map>

#include "scan/host.hpp"

namespace rocwheel::scan {

struct Package {
  std::string manager;  ///< "deb", "rpm" or "conda".
  std::string name, version;
  std::string licence = {};  ///< As the package states it, if it does.
  Strings licence_files = {};
};

/// The packages that own `files`, which are real paths. A file that none owns is left out.
std::map<std::string, Package> find_packages(const Strings& files);

/// Without their epochs, of the packages in dpkg's database that match a pattern.
Strings list_installed_versions(const Host& host, const Strings& patterns);

/// The licence texts directly in `folder`.
Strings licence_files_in(const std::string& folder);

}  // namespace rocwheel::scan
