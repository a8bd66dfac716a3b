#pragma once

#include <map>

#include "io/text.hpp"

namespace rocwheel::policy {

enum class SettingKind : std::uint8_t {
  text,    ///< A string, or a list of them.
  path,    ///< The same, relative to the file.
  policy,  ///< A built-in policy's name, or a path.
  flag,
};

/// Reads `[tool.rocwheel]` from a pyproject.toml, as the words that each key would be on a command line.
/// A missing file or table gives nothing, and a key that is not in `known` is an error.
std::map<std::string, Strings> read_project_settings(const std::string& path,
                                                     const std::map<std::string, SettingKind>& known);

}  // namespace rocwheel::policy
