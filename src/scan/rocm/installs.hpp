#pragma once

// ROCm installs: finding them, and reading their release.

#include "scan/host.hpp"

namespace rocwheel::scan {

struct Install {
  std::string root;
  std::string layout;  ///< "classic", "core", "pip", "conda" or "system".
  Strings library_folders;
  io::Version release;  ///< Empty if nothing in the install says.

  /// Whether everything below the root is ROCm's, which is not so for /usr or a conda environment.
  [[nodiscard]] bool is_dedicated() const { return layout != "conda" && layout != "system"; }
};

/// The install at a path that the user gave: its root or its library folder. Fails if it is no folder.
Install open_install(const std::string& path);

/// The install that holds a file, if the folders above the file mark one.
std::optional<Install> install_holding(const std::string& file);

/// The installs that ROCM_PATH and its like name.
std::vector<Install> installs_from_environment();

/// The installs in the usual places, newest first.
std::vector<Install> installs_in_usual_places(const std::string& sysroot);

// The calls of rocwheel/scan/rocm.hpp and packages.hpp, for any host.

Install open_install(const Host& host, const std::string& path);
std::optional<Install> install_holding(const Host& host, const std::string& file);
std::vector<Install> installs_from_environment(const Host& host);
std::vector<Install> installs_in_usual_places(const Host& host, const std::string& sysroot);
/// Without their epochs, of the packages in dpkg's database that match a pattern.
Strings list_installed_versions(const Host& host, const Strings& patterns);

/// A distribution installs several releases side by side. This gives the one that has a major of HIP, or with
/// 0 any. It is empty if nothing in the install says.
io::Version read_release(const Host& host, const Install& install, unsigned hip_major);

}  // namespace rocwheel::scan
