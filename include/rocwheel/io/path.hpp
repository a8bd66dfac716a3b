#pragma once

// Paths as strings with forward slashes. Nothing here touches a disk.

#include <string>
#include <string_view>

namespace rocwheel::io {

std::string file_name(std::string_view path);
/// "a/b" gives "a", "a" gives "" and "/a" gives "/".
std::string parent_of(std::string_view path);
std::string join_path(std::string_view folder, std::string_view name);
/// Folds ".", ".." and repeated slashes. A relative path keeps its leading ".."; "." becomes "".
std::string normal_path(std::string_view path);
/// The way from one normal folder to another normal path; "" when they are the same.
std::string relative_path(std::string_view from, std::string_view to);
/// Whether a normal path is `folder` or lies below it. Every relative path that does not climb is below "".
bool is_within(std::string_view folder, std::string_view path);
/// Whether `name` can be one step of a path: not empty, "." or "..", and free of separators and controls.
bool is_plain_name(std::string_view name);

}  // namespace rocwheel::io
