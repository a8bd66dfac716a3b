#include "io/descriptor.hpp"

#include <algorithm>

#include "io/error.hpp"
#include "io/interrupt.hpp"
#include "io/windows/calls.hpp"

namespace rocwheel::io {
namespace {

DWORD size_of_call(std::size_t size) { return static_cast<DWORD>(std::min<std::size_t>(size, 1U << 30U)); }

OVERLAPPED position_at(std::uint64_t offset) {
  OVERLAPPED position = {};
  position.Offset = static_cast<DWORD>(offset);
  position.OffsetHigh = static_cast<DWORD>(offset >> 32U);
  return position;
}

[[noreturn]] void fail_with_last_error(const std::string& path, std::string_view action) {
  note_failure();
  fail_with_errno(path, action);
}

}  // namespace

Descriptor::Descriptor(std::string path, Access access, unsigned /*mode*/)
    : path_(std::move(path)), descriptor_(-1) {
  const bool reads = access == Access::read;
  Handle file =
      reads ? open_shared(path_, GENERIC_READ) : open_shared(path_, GENERIC_READ | GENERIC_WRITE, CREATE_NEW);
  if (!file) fail_with_errno(path_, reads ? "read it" : "write it");
  descriptor_ = to_descriptor(file.release());
}

Descriptor::~Descriptor() {
  if (descriptor_ != -1) CloseHandle(to_handle(descriptor_));
}

std::size_t Descriptor::read_some_at(std::uint64_t offset, std::span<char> out) const {
  OVERLAPPED position = position_at(offset);
  DWORD count = 0;
  if (ReadFile(to_handle(descriptor_), out.data(), size_of_call(out.size()), &count, &position) == 0 &&
      GetLastError() != ERROR_HANDLE_EOF)
    fail_with_last_error(path_, "read it");
  return count;
}

void Descriptor::write_at(std::uint64_t offset, std::string_view bytes) const {
  throw_if_interrupted();
  for (DWORD count = 0; !bytes.empty(); offset += count, bytes.remove_prefix(count)) {
    OVERLAPPED position = position_at(offset);
    if (WriteFile(to_handle(descriptor_), bytes.data(), size_of_call(bytes.size()), &count, &position) == 0)
      fail_with_last_error(path_, "write it");
  }
}

void Descriptor::resize(std::uint64_t size) const {
  FILE_END_OF_FILE_INFO end = {};
  end.EndOfFile.QuadPart = static_cast<LONGLONG>(size);
  if (SetFileInformationByHandle(to_handle(descriptor_), FileEndOfFileInfo, &end, sizeof end) == 0)
    fail_with_last_error(path_, "write it");
}

void Descriptor::close() {
  if (CloseHandle(to_handle(std::exchange(descriptor_, -1))) == 0) fail_with_last_error(path_, "write it");
}

}  // namespace rocwheel::io
