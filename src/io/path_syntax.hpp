#pragma once

// How the host writes a path. A member's name has no backslash and no drive, so it reads the same on both
// systems.

#include <string_view>

namespace rocwheel::io {

/// The characters that part a path's steps.
std::string_view path_separators();
/// The length of "/", or on Windows also of "C:/", "C:" or "//server/share/", at the start of `path`.
std::size_t root_length(std::string_view path);

}  // namespace rocwheel::io
