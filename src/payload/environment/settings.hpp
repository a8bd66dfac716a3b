// What a library that a repair adds is told. The repair writes it over the placeholder in that library's
// data.
//
// It is a series of strings, each with its NUL, and ends with an empty one. The first is the way from the
// library's folder to the artifact's root. Then come three for each entry:
//  - a letter for its Kind, and its name;
//  - a path from the root, such as ".";
//  - "=" and its value.
#pragma once

#include <cstddef>

#define ROCWHEEL_SETTINGS_PLACEHOLDER "rocwheel's settings go here"
/// It ends the name of each function of a shim, and is replaced so that no other shim has that name.
#define ROCWHEEL_SHIM_PLACEHOLDER "XXXXXXXX"

namespace rocwheel::environment {

inline constexpr std::size_t kSettingsSize = 32768;

enum class Kind : char {
  // A variable, which is set if its path exists. In the path and the value, "{site}" stands for the root and
  // "{device}" for the chosen device wheel's folder.
  unless_set = 'u',  ///< The user's own value stands.
  options = 'o',     ///< It goes after the user's own value, and a space.
  path_list = 'p',   ///< It goes before the user's own value, and a colon.

  device_wheel = 'd',    ///< Its label, its folder and its GPUs, in the order of the search paths.
  device_library = 'l',  ///< The name of a library that every device wheel has.

  // An archive of a split application: its name, the file that it leaves its stamp in, and that stamp.
  base_part = 'b',
  add_on_part = 'a',  ///< Of the add-on before it.
  add_on = 'A',       ///< Its name, the folder of its records, and its GPUs.

  own_name = 'n',          ///< The name that a shim's library had in its install.
  private_variable = 'v',  ///< It has its path for a value, but only for the shim's library.
};

}  // namespace rocwheel::environment
