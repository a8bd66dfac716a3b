#include <cerrno>

#include "io/files.hpp"
#include "io/path.hpp"
#include "io/windows/calls.hpp"
// clang-format off: it needs windows.h first.
#include <winioctl.h>
// clang-format on

namespace rocwheel::io {
namespace {

constexpr DWORD kFolderToo = FILE_FLAG_BACKUP_SEMANTICS,
                kLinkItself = kFolderToo | FILE_FLAG_OPEN_REPARSE_POINT;

FileStatus describe_open_file(HANDLE file, const std::string& path) {
  BY_HANDLE_FILE_INFORMATION found = {};
  if (file == nullptr) return {};
  if (GetFileInformationByHandle(file, &found) == 0) return {.type = FileStatus::Type::other};
  const auto whole = [](std::uint64_t high, std::uint64_t low) { return high << 32U | low; };
  // Windows counts tenths of a microsecond since 1601.
  constexpr std::int64_t kUpTo1970 = 116'444'736'000'000'000, kLatest = INT64_MAX / 100;
  const auto ticks = static_cast<std::int64_t>(
      whole(found.ftLastWriteTime.dwHighDateTime, found.ftLastWriteTime.dwLowDateTime));
  const bool is_folder = (found.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
  static const Strings binaries = {"*.exe", "*.dll", "*.pyd"};
  return {.type = is_folder ? FileStatus::Type::folder : FileStatus::Type::file,
          .permissions = is_folder || matches_any(binaries, lower(path)) ? 0755U : 0644U,
          .size = whole(found.nFileSizeHigh, found.nFileSizeLow),
          .number = whole(found.nFileIndexHigh, found.nFileIndexLow),
          .modified = std::clamp(ticks - kUpTo1970, -kLatest, kLatest) * 100};
}

/// What a symbolic link or a junction leads to. Other reparse points, such as files in a cloud, are no links.
std::optional<std::string> target_of_link(HANDLE link) {
  std::string data(MAXIMUM_REPARSE_DATA_BUFFER_SIZE, '\0');
  DWORD size = 0;
  if (DeviceIoControl(link, FSCTL_GET_REPARSE_POINT, nullptr, 0, data.data(), static_cast<DWORD>(data.size()),
                      &size, nullptr) == 0)
    return std::nullopt;
  const std::uint64_t tag = load(data, 0, 4);
  if (tag != IO_REPARSE_TAG_SYMLINK && tag != IO_REPARSE_TAG_MOUNT_POINT) return std::nullopt;
  const std::uint64_t start = (tag == IO_REPARSE_TAG_SYMLINK ? 20 : 16) + load(data, 8, 2);
  std::wstring target;
  for (std::uint64_t at = 0; at < load(data, 10, 2); at += 2)
    target += static_cast<wchar_t>(load(data, start + at, 2));
  if (target.starts_with(LR"(\??\)")) target[1] = L'\\';
  return from_long_path(target);
}

/// A virus scanner opens each new file for a moment, and meanwhile nobody can rename or delete it.
template <class Call>
bool call_patiently(const Call& call) {
  for (DWORD milliseconds = 1; call() == 0; milliseconds *= 2) {
    note_failure();
    if ((errno != EBUSY && errno != EACCES) || milliseconds > 512) return false;
    Sleep(milliseconds);
  }
  return true;
}

}  // namespace

FileStatus status_of(const std::string& path) {
  return describe_open_file(open_shared(path, FILE_READ_ATTRIBUTES, OPEN_EXISTING, kFolderToo).get(), path);
}

FileStatus status_of(const Descriptor& file) {
  return describe_open_file(to_handle(file.get()), file.path());
}

FileStatus link_status_of(const std::string& path) {
  const Handle file = open_shared(path, FILE_READ_ATTRIBUTES, OPEN_EXISTING, kLinkItself);
  FileStatus status = describe_open_file(file.get(), path);
  if (file && target_of_link(file.get())) status.type = FileStatus::Type::link;
  return status;
}

std::string absolute_path(const std::string& path) {
  return from_long_path(to_long_path(path.empty() ? "." : path));
}

std::optional<std::string> resolve_links(const std::string& path) {
  const Handle file = open_shared(path, FILE_READ_ATTRIBUTES, OPEN_EXISTING, kFolderToo);
  if (!file) return std::nullopt;
  const std::wstring real = fetch_text(
      [&](wchar_t* buffer, DWORD size) { return GetFinalPathNameByHandleW(file.get(), buffer, size, 0); });
  // A RAM disk, for one, cannot tell.
  return normal_path(real.empty() ? absolute_path(path) : from_long_path(real));
}

std::optional<Strings> read_folder(const std::string& folder) {
  if (folder.empty()) return std::nullopt;
  std::wstring pattern = to_long_path(folder);
  pattern += pattern.ends_with(L'\\') ? L"*" : L"\\*";
  WIN32_FIND_DATAW entry = {};
  HANDLE search =
      FindFirstFileExW(pattern.c_str(), FindExInfoBasic, &entry, FindExSearchNameMatch, nullptr, 0);
  if (search == INVALID_HANDLE_VALUE) {
    note_failure();
    return std::nullopt;
  }
  Strings names;
  for (bool has_entry = true; has_entry; has_entry = FindNextFileW(search, &entry) != 0) {
    if (std::string name = to_utf8(entry.cFileName); name != "." && name != "..")
      names.push_back(std::move(name));
  }
  const bool is_whole = GetLastError() == ERROR_NO_MORE_FILES || note_failure();
  FindClose(search);
  return is_whole ? std::optional(std::move(names)) : std::nullopt;
}

std::string read_link(const std::string& path) {
  const Handle link = open_shared(path, FILE_READ_ATTRIBUTES, OPEN_EXISTING, kLinkItself);
  if (!link) fail_with_errno(path, "read this link");
  return target_of_link(link.get()).value_or("");
}

// A folder takes its rights from the one above it, and a user's temporary folder is private already.
bool make_folder(const std::string& path, bool /*is_private*/) {
  return CreateDirectoryW(to_long_path(path).c_str(), nullptr) != 0 || note_failure();
}

void make_link(const std::string& target, const std::string& path) {
  constexpr DWORD kInDeveloperMode = 2;
  const DWORD kind = is_folder(resolve_against(parent_of(path), target)) ? SYMBOLIC_LINK_FLAG_DIRECTORY : 0;
  CreateSymbolicLinkW(to_long_path(path).c_str(), to_utf16(replace_all(target, "/", "\\")).c_str(),
                      kind | kInDeveloperMode);
  // Wine says that it has made one when it has not.
  if (!exists(path))
    throw MachineError(
        path +
        ": cannot make this link. Turn on Windows' Developer Mode, or put a copy of the file in its place");
}

bool add_name(const std::string& file, const std::string& name) {
  return CreateHardLinkW(to_long_path(name).c_str(), to_long_path(file).c_str(), nullptr) != 0 ||
         note_failure();
}

bool rename_path(const std::string& from, const std::string& to) {
  if (exists(from) && exists(to) && (is_folder(from) || is_folder(to))) {
    errno = is_folder(from) == is_folder(to) ? EEXIST : is_folder(to) ? EISDIR : ENOTDIR;
    return false;
  }
  const std::wstring old_name = to_long_path(from), new_name = to_long_path(to);
  if (call_patiently(
          [&] { return MoveFileExW(old_name.c_str(), new_name.c_str(), MOVEFILE_REPLACE_EXISTING); }))
    return true;
  // That is all that Windows says of a file that is open. One that is merely read-only keeps its advice.
  const DWORD attributes = GetFileAttributesW(new_name.c_str());
  if (errno == EACCES &&
      (attributes == INVALID_FILE_ATTRIBUTES || (attributes & FILE_ATTRIBUTE_READONLY) == 0))
    errno = EBUSY;
  return false;
}

bool exchange_paths(const std::string& first, const std::string& second) {
  const std::string aside = first + ".old";
  if (!exists(first) || !rename_path(second, aside)) return false;
  if (rename_path(first, second)) {
    rename_path(aside, first);
    return true;
  }
  const int cause = errno;
  rename_path(aside, second);
  errno = cause;
  return false;
}

void remove_path(const std::string& path) noexcept {
  const std::wstring name = to_long_path(path);
  const DWORD attributes = GetFileAttributesW(name.c_str());
  if (attributes == INVALID_FILE_ATTRIBUTES) return;
  if ((attributes & FILE_ATTRIBUTE_READONLY) != 0) SetFileAttributesW(name.c_str(), FILE_ATTRIBUTE_NORMAL);
  if ((attributes & FILE_ATTRIBUTE_DIRECTORY) == 0) {
    call_patiently([&] { return DeleteFileW(name.c_str()); });
    return;
  }
  if ((attributes & FILE_ATTRIBUTE_REPARSE_POINT) == 0) {
    for (const std::string& entry : list_folder(path)) remove_path(join_path(path, entry));
  }
  call_patiently([&] { return RemoveDirectoryW(name.c_str()); });
}

void mark_as_used(const std::string& file) {
  FILETIME now = {};
  GetSystemTimeAsFileTime(&now);
  if (const Handle opened = open_shared(file, FILE_WRITE_ATTRIBUTES))
    SetFileTime(opened.get(), nullptr, nullptr, &now);
}

bool copy_permissions(const std::string& /*from*/, const std::string& /*to*/, bool /*with_owner*/) {
  return true;
}

bool means_no_room(int code) { return code == ENOSPC || code == EFBIG; }

std::string temporary_folder() {
  if (std::string chosen = environment("TMPDIR"); !chosen.empty()) return chosen;
  return normal_path(
      from_long_path(fetch_text([](wchar_t* buffer, DWORD size) { return GetTempPathW(size, buffer); })));
}

std::shared_ptr<Descriptor> take_scratch_file(const std::string& path, const std::string& description) {
  // An open file keeps its name here, and so moves out of the folder that is about to be removed.
  const std::string moved = parent_of(path) + "-" + file_name(path);
  if (!rename_path(path, moved)) fail_with_errno(path, "read it");
  Handle file =
      open_shared(moved, GENERIC_READ | GENERIC_WRITE | DELETE, OPEN_EXISTING, FILE_FLAG_DELETE_ON_CLOSE);
  if (!file) fail_with_errno(moved, "read it");
  DWORD unused = 0;
  DeviceIoControl(file.get(), FSCTL_SET_SPARSE, nullptr, 0, nullptr, 0, &unused, nullptr);
  return std::make_shared<Descriptor>(to_descriptor(file.release()), description);
}

}  // namespace rocwheel::io
