#pragma once

// The calls of rocwheel/scan/rocm.hpp and packages.hpp, for any host.

#include "host.hpp"
#include "rocwheel/scan/rocm.hpp"

namespace rocwheel::scan {

Install open_install(const Host& host, const std::string& path);
std::optional<Install> install_holding(const Host& host, const std::string& file);
std::vector<Install> installs_from_environment(const Host& host);
std::vector<Install> installs_in_usual_places(const Host& host, const std::string& sysroot);
std::string installed_version(const Host& host, const Strings& patterns);

}  // namespace rocwheel::scan
