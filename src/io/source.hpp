#pragma once

#include <memory>
#include <span>

#include "io/bytes.hpp"
#include "io/descriptor.hpp"

namespace rocwheel::io {

using Sink = std::function<void(std::string_view)>;

/// Read-only bytes with checked reads at an offset. Safe to read from several threads.
class Source {
 public:
  Source(std::string name, std::uint64_t size) : name_(std::move(name)), size_(size) {}
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  /// What to call these bytes in a message.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::uint64_t size() const { return size_; }

  /// Fills `out`, or fails naming this source and the offset.
  void read_into(std::uint64_t offset, std::span<char> out) const;
  /// Checks the range before it allocates.
  [[nodiscard]] std::string read(std::uint64_t offset, std::uint64_t length) const;
  /// As `read`, cut short at the end of the source.
  [[nodiscard]] std::string peek(std::uint64_t offset, std::uint64_t length) const;
  /// The whole of a file that is expected to be small. Fails on one above 64 MiB.
  [[nodiscard]] std::string text() const;
  /// The NUL-terminated string at `offset`, which must end within `limit` bytes.
  [[nodiscard]] std::string read_string(std::uint64_t offset, std::uint64_t limit) const;

  /// Passes every byte to `sink`, in order and in flat memory.
  virtual void stream(const Sink& sink) const;
  /// The 32 raw bytes of the SHA-256.
  [[nodiscard]] virtual std::string sha256() const;

 protected:
  /// The range is already checked, and is not empty.
  virtual void fill(std::uint64_t offset, std::span<char> out) const = 0;

 private:
  void check(std::uint64_t offset, std::uint64_t length) const;

  std::string name_;
  std::uint64_t size_;
};

using SourcePtr = std::shared_ptr<const Source>;

/// Gives the bytes at an offset, as `Source::fill` does.
using Filler = std::function<void(std::uint64_t, std::span<char>)>;
SourcePtr from_filler(std::string name, std::uint64_t size, Filler filler, std::string sha256 = "");
/// The same bytes, whose SHA-256 is known and need not be computed again.
SourcePtr with_sha256(const SourcePtr& source, std::string sha256);

/// A regular file. It holds no descriptor between reads, so there may be any number of them, and a
/// read fails if the file has changed since this call.
SourcePtr open_file(const std::string& path);
/// A range of a file that stays open, and so readable, whatever becomes of its name.
SourcePtr from_descriptor(const std::string& name, const std::shared_ptr<const Descriptor>& file,
                          Range range);
SourcePtr from_bytes(std::string name, std::string bytes);
SourcePtr slice(const SourcePtr& source, Range range, const std::string& name = "");

/// Calls `visit(index, record)` for each of `count` records of `size` bytes, reading them in batches.
void for_each_record(const Source& source, std::uint64_t offset, std::uint64_t count, std::uint64_t size,
                     const std::function<void(std::uint64_t, std::string_view)>& visit);

}  // namespace rocwheel::io
