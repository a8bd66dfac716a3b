#pragma once

#include "io/source.hpp"

namespace rocwheel::io {

enum class Codec : std::uint8_t { deflate, zlib, zstd };

/// Takes some unpacked bytes; returns false when it has seen enough.
using Reader = std::function<bool(std::string_view)>;

/// Unpacks the stream that starts at the beginning of `source`, in flat memory, passing at most `step`
/// bytes at a time. Returns how many bytes of `source` it took, up to the end or until `reader` stopped it.
std::uint64_t inflate(const Source& source, Codec codec, const Reader& reader, std::size_t step = 256 * kKiB);

/// The first `length` unpacked bytes, or all if there are fewer.
std::string inflate_start(const Source& source, Codec codec, std::size_t length);

}  // namespace rocwheel::io
