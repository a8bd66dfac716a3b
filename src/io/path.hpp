#pragma once

// Paths as UTF-8 strings. Nothing here touches a disk. On Windows they may also have backslashes and start
// with a drive or a share; a normal path has forward slashes there too.

#include <string>
#include <string_view>

namespace rocwheel::io {

/// Whether it starts at a root, and so does not depend on a folder.
bool is_absolute(std::string_view path);
/// Whether it names a place, and is more than a file's name.
bool has_folder(std::string_view path);
/// Whether nothing is above it: "", "/" or "C:/".
bool is_root(std::string_view path);

std::string file_name(std::string_view path);
/// "a/b" gives "a", "a" gives "" and "/a" gives "/".
std::string parent_of(std::string_view path);
/// `path` if it is absolute, and else joined to `folder`.
std::string resolve_against(std::string_view folder, std::string_view path);
std::string join_path(std::string_view folder, std::string_view name);
/// Folds ".", ".." and repeated slashes. A relative path keeps its leading ".."; "." becomes "".
std::string normal_path(std::string_view path);
/// The way from one normal folder to another normal path; "" when they are the same.
std::string relative_path(std::string_view from, std::string_view to);
/// Whether a normal path is `folder` or lies below it. Every relative path that does not climb is below "".
bool is_within(std::string_view folder, std::string_view path);
/// Whether `name` can be one step of a path: not empty, "." or "..", and free of separators and controls.
bool is_plain_name(std::string_view name);
/// Whether it is such names with a slash between each two, and so cannot leave its folder.
bool is_plain_path(std::string_view path);

// How the host writes a path. A member's name has no backslash and no drive, so it reads the same on both
// systems.

/// The characters that part a path's steps.
std::string_view path_separators();
/// The length of "/", or on Windows also of "C:/", "C:" or "//server/share/", at the start of `path`.
std::size_t root_length(std::string_view path);

}  // namespace rocwheel::io
