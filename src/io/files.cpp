#include "rocwheel/io/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "rocwheel/io/descriptor.hpp"
#include "rocwheel/io/path.hpp"

namespace rocwheel::io {
namespace fs = std::filesystem;
namespace {

mode_t mode_of(const std::string& path) {
  struct stat status = {};
  return stat(path.c_str(), &status) == 0 ? status.st_mode : 0;
}

}  // namespace

bool is_file(const std::string& path) { return S_ISREG(mode_of(path)); }

bool is_folder(const std::string& path) { return S_ISDIR(mode_of(path)); }

bool exists(const std::string& path) {
  struct stat status = {};
  return lstat(path.c_str(), &status) == 0;
}

unsigned permissions_of(const std::string& path) { return mode_of(path) & 07777U; }

std::string real_path(const std::string& path) {
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  return error ? normal_path(absolute_path(path)) : real.string();
}

std::string absolute_path(const std::string& path) {
  return path.starts_with('/') ? path : join_path(fs::current_path().string(), path);
}

Strings list_folder(const std::string& folder) {
  Strings names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    names.push_back(entry->path().filename().string());
  }
  std::ranges::sort(names);
  return names;
}

Strings expand_glob(const std::string& folder, const std::string& pattern) {
  Strings found = {folder};
  for (const std::string& step : words(pattern, "/")) {
    Strings deeper;
    for (const std::string& parent : found) {
      for (const std::string& name : is_glob(step) ? list_folder(parent) : Strings{step}) {
        if (matches_glob(step, name) && exists(join_path(parent, name)))
          deeper.push_back(join_path(parent, name));
      }
    }
    found = std::move(deeper);
  }
  return found;
}

std::string read_if_present(const std::string& path) {
  if (!is_file(path)) return "";
  const std::ifstream file(path, std::ios::binary);
  std::ostringstream content;
  content << file.rdbuf();
  return std::move(content).str();
}

void make_folders(const std::string& path) {
  std::error_code error;
  if (!path.empty()) fs::create_directories(path, error);
  errno = error.value();
  if (error) fail_with_errno(path, "make this folder");
}

void write_file(const std::string& path, const Source& content, unsigned mode) {
  make_folders(parent_of(path));
  Descriptor file(path, O_WRONLY | O_CREAT | O_EXCL, mode);
  std::uint64_t at = 0;
  content.stream([&](std::string_view bytes) {
    file.write_sparsely_at(at, bytes);
    at += bytes.size();
  });
  file.close();
}

void write_file(const std::string& path, std::string content, unsigned mode) {
  write_file(path, *from_bytes(path, std::move(content)), mode);
}

std::string environment(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value == nullptr ? "" : value;
}

}  // namespace rocwheel::io
