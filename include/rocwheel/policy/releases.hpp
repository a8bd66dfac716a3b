#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "rocwheel/io/text.hpp"

namespace rocwheel::policy {

/// Releases of the amdgpu kernel driver, as AMD's repositories number them.
struct Drivers {
  std::string own, oldest, newest;
};

struct Releases {
  struct Driver {
    std::string name;
    io::Version first, last;
  };

  Strings variables, prefixes, runtime_packages, pip_folders;
  std::string pip_package;
  std::map<io::Version, std::string> driver_of;
  std::vector<Driver> drivers;
  std::map<std::string, io::Version> device_code;

  /// Nothing for a release that the table does not have.
  [[nodiscard]] std::optional<Drivers> drivers_for(const io::Version& release) const;
};

const Releases& releases();

}  // namespace rocwheel::policy
