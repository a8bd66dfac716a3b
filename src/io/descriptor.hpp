#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace rocwheel::io {

/// An open file whose failures are Errors that name it.
class Descriptor {
 public:
  enum class Access : std::uint8_t {
    read,
    create,  ///< A new file, to write and read. It is an error if the name is taken.
  };

  /// `mode` is subject to the umask.
  Descriptor(std::string path, Access access, unsigned mode = 0666);
  /// On Linux only. `flags` and `mode` are those of open(2); O_CLOEXEC is added.
  Descriptor(std::string path, int flags, unsigned mode = 0666);
  /// Takes over `descriptor`, which on Windows is a handle.
  Descriptor(int descriptor, std::string path) : path_(std::move(path)), descriptor_(descriptor) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  [[nodiscard]] int get() const { return descriptor_; }
  [[nodiscard]] const std::string& path() const { return path_; }

  /// How many bytes it read; 0 at the end.
  [[nodiscard]] std::size_t read_some_at(std::uint64_t offset, std::span<char> out) const;
  /// False if the file ends first.
  [[nodiscard]] bool read_at(std::uint64_t offset, std::span<char> out) const;
  void write_at(std::uint64_t offset, std::string_view bytes) const;
  /// As `write_at`, but a long run of zeros is left as a hole. The range must not hold data yet.
  void write_sparsely_at(std::uint64_t offset, std::string_view bytes) const;
  void resize(std::uint64_t size) const;
  /// Closes now, so that an error which the file system kept for last is seen.
  void close();

 private:
  std::string path_;
  int descriptor_;
};

}  // namespace rocwheel::io
