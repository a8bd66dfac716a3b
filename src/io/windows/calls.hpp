#pragma once

// What every call of Windows needs: UTF-16, a path of any length, and its error as an errno.

#include <windows.h>

#include <memory>
#include <string>
#include <string_view>

namespace rocwheel::io {

std::wstring to_utf16(std::string_view text);
std::string to_utf8(std::wstring_view text);

/// The absolute form that starts with \\?\, to which the limit of 260 characters does not apply.
std::wstring to_long_path(const std::string& path);
/// With forward slashes, and without that start.
std::string from_long_path(std::wstring_view path);

/// For a call that takes a buffer and its size, and returns the length that it wrote or else needs.
template <class Call>
std::wstring fetch_text(const Call& call) {
  std::wstring text(MAX_PATH, L'\0');
  for (DWORD length = 0; (length = call(text.data(), static_cast<DWORD>(text.size()))) != 0;) {
    if (length < text.size()) return text.substr(0, length);
    text.resize(std::size_t{length} * 2);
  }
  return {};
}

/// Sets errno from GetLastError, and returns false.
bool note_failure();

/// Null stands for a call that failed.
using Handle = std::unique_ptr<void, decltype(&CloseHandle)>;
Handle own_handle(HANDLE handle);

/// Opens a file or a folder, which others may still read, write, rename and delete. It sets errno if it
/// fails.
Handle open_shared(const std::string& path, DWORD access, DWORD disposition = OPEN_EXISTING, DWORD flags = 0);

// Only the lower half of a handle counts, so that 32-bit programs can share it.
inline int to_descriptor(HANDLE handle) { return HandleToLong(handle); }
inline HANDLE to_handle(int descriptor) { return LongToHandle(descriptor); }

}  // namespace rocwheel::io
