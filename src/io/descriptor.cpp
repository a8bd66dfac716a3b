#include "rocwheel/io/descriptor.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "rocwheel/io/error.hpp"
#include "rocwheel/io/interrupt.hpp"

namespace rocwheel::io {

Descriptor::Descriptor(std::string path, int flags, unsigned mode)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), flags | O_CLOEXEC, mode)) {
  if (descriptor_ < 0) fail_with_errno(path_, (flags & O_ACCMODE) == O_RDONLY ? "read it" : "write it");
}

Descriptor::~Descriptor() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

bool Descriptor::read_at(std::uint64_t offset, std::span<char> out) const {
  while (!out.empty()) {
    const ssize_t count = pread(descriptor_, out.data(), out.size(), static_cast<off_t>(offset));
    if (count == 0) return false;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_with_errno(path_, "read it");
    offset += static_cast<std::size_t>(count);
    out = out.subspan(static_cast<std::size_t>(count));
  }
  return true;
}

void Descriptor::write_at(std::uint64_t offset, std::string_view bytes) const {
  throw_if_interrupted();
  while (!bytes.empty()) {
    const ssize_t count = pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_with_errno(path_, "write it");
    offset += static_cast<std::size_t>(count);
    bytes.remove_prefix(static_cast<std::size_t>(count));
  }
}

void Descriptor::write_sparsely_at(std::uint64_t offset, std::string_view bytes) const {
  constexpr std::size_t kShortestHole = 32768;
  const bool zeros = bytes.size() >= kShortestHole && bytes[0] == '\0' &&
                     std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0;
  // The last byte is written all the same, so that the file reaches that far.
  const std::size_t skip = zeros ? bytes.size() - 1 : 0;
  write_at(offset + skip, bytes.substr(skip));
}

void Descriptor::resize(std::uint64_t size) const {
  if (ftruncate(descriptor_, static_cast<off_t>(size)) != 0) fail_with_errno(path_, "write it");
}

void Descriptor::close() {
  if (::close(std::exchange(descriptor_, -1)) != 0) fail_with_errno(path_, "write it");
}

}  // namespace rocwheel::io
