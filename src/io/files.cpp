#include "io/files.hpp"

#include <array>
#include <cerrno>
#include <chrono>
#include <cstring>

#include "io/path.hpp"

namespace rocwheel::io {

bool is_file(const std::string& path) { return status_of(path).type == FileStatus::Type::file; }

bool is_folder(const std::string& path) { return status_of(path).type == FileStatus::Type::folder; }

bool exists(const std::string& path) { return link_status_of(path).type != FileStatus::Type::missing; }

unsigned permissions_of(const std::string& path) { return status_of(path).permissions; }

std::int64_t file_time_now() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::string real_path(const std::string& path) {
  const std::optional<std::string> real = resolve_links(path);
  return real ? *real : normal_path(absolute_path(path));
}

Strings list_folder(const std::string& folder) {
  Strings names = read_folder(folder).value_or(Strings{});
  std::ranges::sort(names);
  return names;
}

Strings expand_glob(const std::string& folder, const std::string& pattern) {
  Strings found = {folder};
  for (const std::string& step : words(pattern, "/")) {
    Strings deeper;
    for (const std::string& parent : found) {
      const Strings names = is_glob(step) ? list_folder(parent) : Strings{step};
      for (const std::string& name : names) {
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
  std::string content;
  try {
    const Descriptor file(path, Descriptor::Access::read);
    std::array<char, 16 * kKiB> block = {};
    while (const std::size_t count = file.read_some_at(content.size(), block))
      content.append(block.data(), count);
  } catch (const MachineError&) {
    content.clear();
  }
  return content;
}

void make_folders(const std::string& path) {
  if (path.empty() || is_folder(path)) return;
  Strings missing = {path};
  for (std::string above = parent_of(path); !is_root(above) && !exists(above); above = parent_of(above))
    missing.insert(missing.begin(), above);
  for (const std::string& folder : missing) {
    if (make_folder(folder)) continue;
    const int cause = errno == EEXIST ? ENOTDIR : errno;
    if (is_folder(folder)) continue;  // Another thread was first.
    errno = cause;
    fail_with_errno(path, "make this folder");
  }
}

bool Descriptor::read_at(std::uint64_t offset, std::span<char> out) const {
  while (!out.empty()) {
    const std::size_t count = read_some_at(offset, out);
    if (count == 0) return false;
    offset += count;
    out = out.subspan(count);
  }
  return true;
}

void Descriptor::write_sparsely_at(std::uint64_t offset, std::string_view bytes) const {
  constexpr std::size_t kShortestHole = 32768;
  const bool zeros = bytes.size() >= kShortestHole && bytes[0] == '\0' &&
                     std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0;
  // The last byte is written all the same, so that the file reaches that far.
  const std::size_t skip = zeros ? bytes.size() - 1 : 0;
  write_at(offset + skip, bytes.substr(skip));
}

void write_file(const std::string& path, const Source& content, unsigned mode) {
  make_folders(parent_of(path));
  Descriptor file(path, Descriptor::Access::create, mode);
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

}  // namespace rocwheel::io
