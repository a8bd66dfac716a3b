#include "rocwheel/scan/loader_cache.hpp"

#include "rocwheel/io/bytes.hpp"

namespace rocwheel::scan {

LoaderCache parse_loader_cache(std::string_view bytes) {
  constexpr std::uint64_t kHeaderSize = 48, kEntrySize = 24;
  // Before glibc 2.32, ldconfig wrote an older table in front of this one.
  if (bytes.starts_with("ld.so-1.7.0") && bytes.size() >= 16) {
    bytes.remove_prefix(
        std::min<std::uint64_t>(bytes.size(), io::align_up(16 + 12 * io::load(bytes, 12, 4), 8)));
  }
  if (!bytes.starts_with("glibc-ld.so.cache1.1") || bytes.size() < kHeaderSize) return {};
  const bool big_endian = (io::load(bytes, 28, 1) & 3U) == 3;
  const std::uint64_t count = io::load(bytes, 20, 4, big_endian);
  if (!io::fits(kHeaderSize, count * kEntrySize, bytes.size())) return {};

  const auto text_at = [&](std::uint64_t field) {
    const std::string_view rest =
        bytes.substr(std::min<std::uint64_t>(io::load(bytes, field, 4, big_endian), bytes.size()), 4096);
    return std::string(rest.substr(0, rest.find('\0')));
  };
  LoaderCache cache;
  for (std::uint64_t at = kHeaderSize; at < kHeaderSize + count * kEntrySize; at += kEntrySize) {
    const std::string path = text_at(at + 8);
    if (io::load(bytes, at + 16, 8) == 0 && path.starts_with('/')) cache[text_at(at + 4)].push_back(path);
  }
  return cache;
}

}  // namespace rocwheel::scan
