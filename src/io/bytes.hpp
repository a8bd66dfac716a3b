#pragma once

// Checked access to the numbers in a record. Bytes travel as std::string and std::string_view.

#include "io/error.hpp"

namespace rocwheel::io {

inline constexpr std::uint64_t kKiB = 1024;
inline constexpr std::uint64_t kMiB = 1024 * kKiB;

/// Whether [offset, offset + length) lies within `size` bytes. Cannot overflow.
constexpr bool fits(std::uint64_t offset, std::uint64_t length, std::uint64_t size) {
  return offset <= size && length <= size - offset;
}

constexpr std::uint64_t align_up(std::uint64_t value, std::uint64_t alignment) {
  return (value + alignment - 1) / alignment * alignment;
}

struct Range {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  [[nodiscard]] std::uint64_t end() const { return offset + size; }
  [[nodiscard]] bool holds(std::uint64_t place) const { return place - offset < size; }
};

inline std::uint64_t load(std::string_view record, std::size_t at, std::size_t width,
                          bool big_endian = false) {
  if (!fits(at, width, record.size())) fail("a record of {} bytes has no field at {}", record.size(), at);
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < width; ++i) {
    value = value << 8U | static_cast<unsigned char>(record[at + (big_endian ? i : width - 1 - i)]);
  }
  return value;
}

inline std::string encode(std::uint64_t value, std::size_t width, bool big_endian = false) {
  std::string bytes(width, '\0');
  for (std::size_t i = 0; i < width; ++i)
    bytes[big_endian ? width - 1 - i : i] = static_cast<char>(value >> 8 * i);
  return bytes;
}

inline void store(std::string& record, std::size_t at, std::size_t width, std::uint64_t value,
                  bool big_endian = false) {
  record.replace(at, width, encode(value, width, big_endian));
}

}  // namespace rocwheel::io
