#include "io/source.hpp"

#include <algorithm>

#include "io/files.hpp"
#include "io/hash.hpp"
#include "io/interrupt.hpp"
#include "io/splice.hpp"

namespace rocwheel::io {
namespace {

constexpr std::uint64_t kBatch = 256 * kKiB;

class FilledSource final : public Source {
 public:
  FilledSource(std::string name, std::uint64_t size, Filler filler, std::string sha256)
      : Source(std::move(name), size), filler_(std::move(filler)), sha256_(std::move(sha256)) {}

  [[nodiscard]] std::string sha256() const override { return sha256_.empty() ? Source::sha256() : sha256_; }

 private:
  void fill(std::uint64_t offset, std::span<char> out) const override { filler_(offset, out); }

  Filler filler_;
  std::string sha256_;
};

}  // namespace

void Source::check(std::uint64_t offset, std::uint64_t length) const {
  if (!fits(offset, length, size_)) {
    fail(
        "{}: {} bytes are expected at offset {:#x}, but it has only {}. It is truncated or damaged; get a "
        "fresh copy",
        name_, length, offset, size_);
  }
}

void Source::read_into(std::uint64_t offset, std::span<char> out) const {
  throw_if_interrupted();
  check(offset, out.size());
  if (!out.empty()) fill(offset, out);
}

std::string Source::read(std::uint64_t offset, std::uint64_t length) const {
  check(offset, length);
  std::string bytes(length, '\0');
  read_into(offset, bytes);
  return bytes;
}

std::string Source::peek(std::uint64_t offset, std::uint64_t length) const {
  offset = std::min(offset, size_);
  return read(offset, std::min(length, size_ - offset));
}

std::string Source::text() const {
  if (size_ > 64 * kMiB)
    fail("{}: {} bytes is too large for a text file. Check that it is the right file", name_, size_);
  return read(0, size_);
}

std::string Source::read_string(std::uint64_t offset, std::uint64_t limit) const {
  for (std::uint64_t length = 256;; length *= 16) {
    std::string bytes = peek(offset, std::min(length, limit));
    if (const std::size_t end = bytes.find('\0'); end != std::string::npos) return bytes.erase(end);
    if (bytes.size() < length) {
      fail("{}: the string at offset {:#x} has no end. The file is damaged; get a fresh copy", name_, offset);
    }
  }
}

void Source::stream(const Sink& sink) const {
  std::string buffer;
  for (std::uint64_t at = 0; at < size_; at += buffer.size()) {
    buffer.resize(std::min(kBatch, size_ - at));
    read_into(at, buffer);
    sink(buffer);
  }
}

std::string Source::sha256() const {
  Digest digest;
  stream([&](std::string_view bytes) { digest.update(bytes); });
  return digest.finish();
}

SourcePtr from_filler(std::string name, std::uint64_t size, Filler filler, std::string sha256) {
  return std::make_shared<FilledSource>(std::move(name), size, std::move(filler), std::move(sha256));
}

SourcePtr with_sha256(const SourcePtr& source, std::string sha256) {
  return from_filler(source->name(), source->size(), std::bind_front(&Source::read_into, source),
                     std::move(sha256));
}

SourcePtr open_file(const std::string& path) {
  const FileStatus status = status_of(path);
  if (status.type == FileStatus::Type::missing) fail_with_errno(path, "read it");
  if (status.type != FileStatus::Type::file)
    fail("{}: this is not a regular file. Name a file instead", path);
  return from_filler(path, status.size, [path, status](std::uint64_t offset, std::span<char> out) {
    const Descriptor file(path, Descriptor::Access::read);
    const bool whole = file.read_at(offset, out);
    const FileStatus now = status_of(file);
    if (whole && now.number == status.number && now.size == status.size && now.modified == status.modified)
      return;
    throw MachineError(path +
                       ": the file changed while it was being read. Run again once nothing is writing to it");
  });
}

SourcePtr from_descriptor(const std::string& name, const std::shared_ptr<const Descriptor>& file,
                          Range range) {
  return from_filler(name, range.size, [=](std::uint64_t offset, std::span<char> out) {
    if (!file->read_at(range.offset + offset, out))
      throw MachineError(name + ": it was cut short while it was being read. Run again");
  });
}

SourcePtr from_bytes(std::string name, std::string bytes) {
  const std::size_t size = bytes.size();
  auto copy = [bytes = std::move(bytes)](std::uint64_t offset, std::span<char> out) {
    bytes.copy(out.data(), out.size(), offset);
  };
  return from_filler(std::move(name), size, std::move(copy));
}

SourcePtr slice(const SourcePtr& source, Range range, const std::string& name) {
  Splice part;
  part.append(source, range);
  return part.finish(name.empty() ? source->name() : name);
}

void for_each_record(const Source& source, std::uint64_t offset, std::uint64_t count, std::uint64_t size,
                     const std::function<void(std::uint64_t, std::string_view)>& visit) {
  if (count > source.size() / size) {
    fail(
        "{}: a table at offset {:#x} claims {} entries, more than the file can hold. It is damaged; get a "
        "fresh copy",
        source.name(), offset, count);
  }
  const std::uint64_t per_batch = std::max<std::uint64_t>(1, kBatch / size);
  for (std::uint64_t first = 0; first < count; first += per_batch) {
    const std::string batch = source.read(offset + first * size, std::min(per_batch, count - first) * size);
    for (std::uint64_t i = 0; i * size < batch.size(); ++i) {
      visit(first + i, std::string_view(batch).substr(i * size, size));
    }
  }
}

}  // namespace rocwheel::io
