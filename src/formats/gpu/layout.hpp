#pragma once

#include "formats/gpu/bundles.hpp"

namespace rocwheel::gpu {

/// A plain bundle with only the entries that stay: its table, then stretches of the old bundle with zeros
/// between them.
struct Layout {
  struct Stretch {
    io::Range from;
    std::uint64_t to = 0;
  };

  std::string table;
  /// In ascending order in both bundles, so that one pass over the old one makes the new.
  std::vector<Stretch> stretches;
  std::uint64_t size = 0;
};

bool drops_from(const Bundle& bundle, const Choices& choices);
Layout lay_out(const Bundle& bundle, const Choices& choices);

inline constexpr std::string_view kPlainMagic = "__CLANG_OFFLOAD_BUNDLE__";
inline constexpr std::string_view kCompressedMagic = "CCOB";
inline constexpr std::uint64_t kBundleAlignment = 4096;

/// After magic, version and method come the total size (from version 2), the plain size and a hash.
struct CompressedHeader {
  std::size_t total_width, plain_width;
  [[nodiscard]] std::size_t size() const { return 8 + total_width + plain_width + 8; }
};

inline CompressedHeader compressed_header(unsigned version) {
  if (version == 1) return {0, 4};
  return version == 2 ? CompressedHeader{4, 4} : CompressedHeader{8, 8};
}

}  // namespace rocwheel::gpu
