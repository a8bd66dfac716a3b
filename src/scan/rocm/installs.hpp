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
Install open_install(const Host& host, const std::string& path);
inline Install open_install(const std::string& path) { return open_install(this_machine(), path); }

/// The install that holds a file, if the folders above the file mark one.
std::optional<Install> install_holding(const Host& host, const std::string& file);

/// The installs that ROCM_PATH and its like name.
std::vector<Install> installs_from_environment(const Host& host = this_machine());

/// The installs in the usual places, newest first.
std::vector<Install> installs_in_usual_places(const Host& host, const std::string& sysroot);
inline std::vector<Install> installs_in_usual_places(const std::string& sysroot) {
  return installs_in_usual_places(this_machine(), sysroot);
}

/// A distribution installs several releases side by side. This gives the one that has a major of HIP, or with
/// 0 any. It is empty if nothing in the install says.
io::Version read_release(const Host& host, const Install& install, unsigned hip_major);

}  // namespace rocwheel::scan
