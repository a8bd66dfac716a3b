// What the environment library is told. A repair writes it over the placeholder in that library's data.
//
// It is a series of strings, each with its NUL, and ends with an empty one. The first is the way from the
// library's folder to the artifact's root. Then come three for each variable:
//  - a letter for its Mode, and its name;
//  - a path from the root that must exist for it to be set, such as ".";
//  - "=" and its value, in which "{site}" stands for the root.
// Of several with one name, the first whose path exists counts.
#pragma once

#include <cstddef>

#define ROCWHEEL_SETTINGS_PLACEHOLDER "rocwheel's settings go here"

namespace rocwheel::environment {

inline constexpr std::size_t kSettingsSize = 32768;

enum class Mode : char {
  unless_set = 'u',  ///< The user's own value stands.
  options = 'o',     ///< It goes after the user's own value, and a space.
  path_list = 'p',   ///< It goes before the user's own value, and a colon.
};

}  // namespace rocwheel::environment
