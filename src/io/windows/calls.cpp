#include "io/windows/calls.hpp"

#include <algorithm>
#include <cerrno>
#include <map>

namespace rocwheel::io {

std::wstring to_utf16(std::string_view text) {
  std::wstring wide(text.size(), L'\0');
  const auto size = static_cast<int>(text.size());
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size is given.
  wide.resize(MultiByteToWideChar(CP_UTF8, 0, text.data(), size, wide.data(), size));
  return wide;
}

std::string to_utf8(std::wstring_view text) {
  std::string bytes(text.size() * 3, '\0');
  const auto size = static_cast<int>(text.size());
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size is given.
  bytes.resize(WideCharToMultiByte(CP_UTF8, 0, text.data(), size, bytes.data(), size * 3, nullptr, nullptr));
  return bytes;
}

std::wstring to_long_path(const std::string& path) {
  std::wstring wide = to_utf16(path);
  std::ranges::replace(wide, L'/', L'\\');
  if (wide.starts_with(LR"(\\?\)")) wide = to_utf16(from_long_path(wide));  // It may have gained a "..".
  // With a separator after it, the last step is not taken for a device such as AUX, and keeps a final dot.
  const bool is_guarded = !wide.empty() && !wide.ends_with(L':');
  if (is_guarded) wide += L'\\';
  std::wstring full = fetch_text(
      [&](wchar_t* buffer, DWORD size) { return GetFullPathNameW(wide.c_str(), size, buffer, nullptr); });
  if (full.ends_with(L'\\') && !full.ends_with(L":\\")) full.pop_back();
  if (full.empty() || full.starts_with(LR"(\\.\)")) return full;
  return full.starts_with(LR"(\\)") ? LR"(\\?\UNC)" + full.substr(1) : LR"(\\?\)" + full;
}

std::string from_long_path(std::wstring_view path) {
  std::string text = to_utf8(path);
  std::ranges::replace(text, '\\', '/');
  if (text.starts_with("//?/UNC/")) return text.erase(2, 6);
  return text.starts_with("//?/") ? text.erase(0, 4) : text;
}

bool note_failure() {
  const DWORD error = GetLastError();
  static const std::map<DWORD, int> numbers = {{ERROR_FILE_NOT_FOUND, ENOENT},
                                               {ERROR_PATH_NOT_FOUND, ENOENT},
                                               {ERROR_INVALID_DRIVE, ENOENT},
                                               {ERROR_BAD_NETPATH, ENOENT},
                                               {ERROR_BAD_NET_NAME, ENOENT},
                                               {ERROR_NOT_READY, ENOENT},
                                               {ERROR_DIRECTORY, ENOTDIR},
                                               {ERROR_ACCESS_DENIED, EACCES},
                                               {ERROR_PRIVILEGE_NOT_HELD, EPERM},
                                               {ERROR_WRITE_PROTECT, EROFS},
                                               {ERROR_SHARING_VIOLATION, EBUSY},
                                               {ERROR_LOCK_VIOLATION, EBUSY},
                                               {ERROR_USER_MAPPED_FILE, EBUSY},
                                               {ERROR_FILE_EXISTS, EEXIST},
                                               {ERROR_ALREADY_EXISTS, EEXIST},
                                               {ERROR_DIR_NOT_EMPTY, ENOTEMPTY},
                                               {ERROR_DISK_FULL, ENOSPC},
                                               {ERROR_HANDLE_DISK_FULL, ENOSPC},
                                               {ERROR_DISK_QUOTA_EXCEEDED, ENOSPC},
                                               {ERROR_FILE_TOO_LARGE, EFBIG},
                                               {ERROR_NOT_SAME_DEVICE, EXDEV},
                                               {ERROR_INVALID_NAME, EINVAL},
                                               {ERROR_FILENAME_EXCED_RANGE, ENAMETOOLONG},
                                               {ERROR_BAD_EXE_FORMAT, ENOEXEC},
                                               {ERROR_NOT_ENOUGH_MEMORY, ENOMEM},
                                               {ERROR_TOO_MANY_OPEN_FILES, EMFILE}};
  const auto found = numbers.find(error);
  errno = found != numbers.end() ? found->second : EIO;
  return false;
}

Handle own_handle(HANDLE handle) { return {handle == INVALID_HANDLE_VALUE ? nullptr : handle, &CloseHandle}; }

Handle open_shared(const std::string& path, DWORD access, DWORD disposition, DWORD flags) {
  const std::wstring name = to_long_path(path);
  // After the drive, a colon would name a hidden stream of another file.
  if (name.find(L':', 6) != std::wstring::npos) {
    errno = EINVAL;
    return own_handle(nullptr);
  }
  Handle file =
      own_handle(CreateFileW(name.c_str(), access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                             nullptr, disposition, flags, nullptr));
  if (!file) note_failure();
  return file;
}

}  // namespace rocwheel::io
