#include "io/descriptor.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "io/error.hpp"
#include "io/interrupt.hpp"

namespace rocwheel::io {

Descriptor::Descriptor(std::string path, int flags, unsigned mode)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), flags | O_CLOEXEC, mode)) {
  if (descriptor_ < 0) fail_with_errno(path_, (flags & O_ACCMODE) == O_RDONLY ? "read it" : "write it");
}

// Without O_NONBLOCK, a pipe that has taken a file's name would be waited for.
Descriptor::Descriptor(std::string path, Access access, unsigned mode)
    : Descriptor(std::move(path), access == Access::read ? O_RDONLY | O_NONBLOCK : O_RDWR | O_CREAT | O_EXCL,
                 mode) {}

Descriptor::~Descriptor() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

std::size_t Descriptor::read_some_at(std::uint64_t offset, std::span<char> out) const {
  while (true) {
    const ssize_t count = pread(descriptor_, out.data(), out.size(), static_cast<off_t>(offset));
    if (count >= 0) return static_cast<std::size_t>(count);
    if (errno != EINTR) fail_with_errno(path_, "read it");
  }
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

void Descriptor::resize(std::uint64_t size) const {
  if (ftruncate(descriptor_, static_cast<off_t>(size)) != 0) fail_with_errno(path_, "write it");
}

void Descriptor::close() {
  if (::close(std::exchange(descriptor_, -1)) != 0) fail_with_errno(path_, "write it");
}

}  // namespace rocwheel::io
