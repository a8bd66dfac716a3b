#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "io/files.hpp"
#include "io/path.hpp"

namespace rocwheel::io {
namespace fs = std::filesystem;
namespace {

FileStatus convert(int result, const struct stat& status) {
  using Type = FileStatus::Type;
  if (result != 0) return {};
  constexpr std::int64_t kSecond = 1'000'000'000, kLatest = INT64_MAX / kSecond - 1;
  return {.type = S_ISREG(status.st_mode)   ? Type::file
                  : S_ISDIR(status.st_mode) ? Type::folder
                  : S_ISLNK(status.st_mode) ? Type::link
                                            : Type::other,
          .permissions = status.st_mode & 07777U,
          .size = static_cast<std::uint64_t>(status.st_size),
          .number = status.st_ino,
          .modified = std::clamp<std::int64_t>(status.st_mtim.tv_sec, -kLatest, kLatest) * kSecond +
                      status.st_mtim.tv_nsec};
}

}  // namespace

FileStatus status_of(const std::string& path) {
  struct stat status = {};
  return convert(stat(path.c_str(), &status), status);
}

FileStatus status_of(const Descriptor& file) {
  struct stat status = {};
  return convert(fstat(file.get(), &status), status);
}

FileStatus link_status_of(const std::string& path) {
  struct stat status = {};
  return convert(lstat(path.c_str(), &status), status);
}

std::string absolute_path(const std::string& path) {
  return is_absolute(path) ? path : join_path(fs::current_path().string(), path);
}

std::optional<std::string> resolve_links(const std::string& path) {
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  errno = error.value();
  return error ? std::nullopt : std::optional(real.string());
}

std::optional<Strings> read_folder(const std::string& folder) {
  Strings names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error))
    names.push_back(entry->path().filename().string());
  errno = error.value();
  return error ? std::nullopt : std::optional(std::move(names));
}

std::string read_link(const std::string& path) { return fs::read_symlink(path).string(); }

bool make_folder(const std::string& path, bool is_private) {
  return mkdir(path.c_str(), is_private ? 0700 : 0777) == 0;
}

void make_link(const std::string& target, const std::string& path) {
  if (symlink(target.c_str(), path.c_str()) != 0) fail_with_errno(path, "make this link");
}

bool add_name(const std::string& file, const std::string& name) {
  return link(file.c_str(), name.c_str()) == 0;
}

bool rename_path(const std::string& from, const std::string& to) {
  return std::rename(from.c_str(), to.c_str()) == 0;
}

bool exchange_paths(const std::string& first, const std::string& second) {
  return renameat2(AT_FDCWD, first.c_str(), AT_FDCWD, second.c_str(), RENAME_EXCHANGE) == 0;
}

void remove_path(const std::string& path) noexcept {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

void mark_as_used(const std::string& file) { utimensat(AT_FDCWD, file.c_str(), nullptr, 0); }

bool copy_permissions(const std::string& from, const std::string& to, bool with_owner) {
  struct stat old = {};
  if (stat(from.c_str(), &old) != 0) return false;
  if (with_owner)
    std::ignore = chown(to.c_str(), old.st_uid, old.st_gid);  // Only root may, and only root needs to.
  return chmod(to.c_str(), old.st_mode & 07777U) == 0;
}

bool means_no_room(int code) { return code == ENOSPC || code == EDQUOT || code == EFBIG; }

std::string temporary_folder() {
  const std::string chosen = environment("TMPDIR");
  return chosen.empty() ? "/tmp" : chosen;
}

std::shared_ptr<Descriptor> take_scratch_file(const std::string& path, const std::string& description) {
  const int opened = open(path.c_str(), O_RDWR | O_CLOEXEC);
  if (opened < 0) fail_with_errno(path, "read it");
  unlink(path.c_str());
  return std::make_shared<Descriptor>(opened, description);
}

}  // namespace rocwheel::io
