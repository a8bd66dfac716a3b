#include "io/source.hpp"

#include <algorithm>

#include "io/files.hpp"
#include "io/hash.hpp"
#include "io/interrupt.hpp"
#include "io/splice.hpp"

namespace rocwheel::io {
namespace {

constexpr std::uint64_t kBatch = 256 * kKiB;

class FileSource final : public Source {
 public:
  FileSource(const std::string& path, const FileStatus& status)
      : Source(path, status.size), status_(status) {}

 private:
  void fill(std::uint64_t offset, std::span<char> out) const override {
    const Descriptor file(name(), Descriptor::Access::read);
    const bool whole = file.read_at(offset, out);
    const FileStatus now = status_of(file);
    if (!whole || now.number != status_.number || now.size != status_.size ||
        now.modified != status_.modified) {
      throw MachineError(
          name() + ": the file changed while it was being read. Run again once nothing is writing to it");
    }
  }

  FileStatus status_;
};

class OpenFileSource final : public Source {
 public:
  OpenFileSource(std::string name, std::shared_ptr<const Descriptor> file, Range range)
      : Source(std::move(name), range.size), file_(std::move(file)), start_(range.offset) {}

 private:
  void fill(std::uint64_t offset, std::span<char> out) const override {
    if (!file_->read_at(start_ + offset, out))
      throw MachineError(name() + ": it was cut short while it was being read. Run again");
  }

  std::shared_ptr<const Descriptor> file_;
  std::uint64_t start_;
};

class MemorySource final : public Source {
 public:
  MemorySource(std::string name, std::string bytes)
      : Source(std::move(name), bytes.size()), bytes_(std::move(bytes)) {}

 private:
  void fill(std::uint64_t offset, std::span<char> out) const override {
    bytes_.copy(out.data(), out.size(), offset);
  }

  std::string bytes_;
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

SourcePtr open_file(const std::string& path) {
  const FileStatus status = status_of(path);
  if (status.type == FileStatus::Type::missing) fail_with_errno(path, "read it");
  if (status.type != FileStatus::Type::file)
    fail("{}: this is not a regular file. Name a file instead", path);
  return std::make_shared<FileSource>(path, status);
}

SourcePtr from_descriptor(std::string name, std::shared_ptr<const Descriptor> file, Range range) {
  return std::make_shared<OpenFileSource>(std::move(name), std::move(file), range);
}

SourcePtr from_bytes(std::string name, std::string bytes) {
  return std::make_shared<MemorySource>(std::move(name), std::move(bytes));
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
