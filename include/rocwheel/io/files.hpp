#pragma once

#include <string>

#include "rocwheel/io/source.hpp"
#include "rocwheel/io/text.hpp"

namespace rocwheel::io {

/// These follow symbolic links.
bool is_file(const std::string& path);
bool is_folder(const std::string& path);
/// Whether anything has this name, a dangling link included.
bool exists(const std::string& path);
unsigned permissions_of(const std::string& path);

/// With every symbolic link resolved; merely absolute if the path does not exist.
std::string real_path(const std::string& path);
/// Joined to the current folder, and otherwise unchanged.
std::string absolute_path(const std::string& path);

/// The names in a folder, sorted; none if it cannot be read.
Strings list_folder(const std::string& folder);
/// The existing paths below `folder` that match `pattern`, sorted. `folder` is taken literally.
Strings expand_glob(const std::string& folder, const std::string& pattern);

/// The content of a small file, also one under /proc; "" if it cannot be read.
std::string read_if_present(const std::string& path);

void make_folders(const std::string& path);
/// Writes a new file, and the folders above it. `mode` is subject to the umask.
void write_file(const std::string& path, const Source& content, unsigned mode = 0666);
void write_file(const std::string& path, std::string content, unsigned mode = 0666);

/// The value of an environment variable; "" if it is not set.
std::string environment(const std::string& name);

}  // namespace rocwheel::io
