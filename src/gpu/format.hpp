#pragma once

#include <cstdint>
#include <string_view>

namespace rocwheel::gpu {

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
