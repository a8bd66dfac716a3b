#pragma once

// The names of the Python modules that a repair adds to a wheel.

#include "rocwheel/archive/wheel.hpp"

namespace rocwheel::plan {

inline std::string module_named(std::string_view prefix, const std::string& distribution) {
  std::string name = std::string(prefix) + archive::normalise_name(distribution);
  std::erase_if(name, [](char c) { return c != '_' && !io::is_alphanumeric(c); });
  return name;
}

inline std::string loader_module(const std::string& distribution) {
  return module_named("_rocwheel_", distribution);
}

/// The package that holds what the loader needs only in some cases.
inline std::string support_package(const std::string& distribution) {
  return module_named("_rocwheelsupport_", distribution);
}

}  // namespace rocwheel::plan
