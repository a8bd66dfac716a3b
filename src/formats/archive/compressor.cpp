#include "formats/archive/compressor.hpp"

#include <libdeflate.h>

#include <bit>
#include <cstring>

#include "formats/archive/worth.hpp"
#include "io/bytes.hpp"

namespace rocwheel::archive {
namespace {

constexpr std::size_t kWindow = 32 * io::kKiB;

/// At least 57 bits from `position` on. The caller keeps 8 bytes clear of the end.
std::uint64_t bits_at(std::string_view bytes, std::size_t position) {
  static_assert(std::endian::native == std::endian::little);
  std::uint64_t word = 0;
  std::memcpy(&word, &bytes[position / 8], sizeof word);
  return word >> position % 8;
}

/// After the three bits of a final block with its own codes come three counts, and then the lengths of a
/// Huffman code that must be complete. About one place in 300 that starts right passes this.
bool could_start_block(std::string_view bytes, std::size_t position) {
  const std::uint64_t header = bits_at(bytes, position);
  if ((header >> 3U & 31U) > 29 || (header >> 8U & 31U) > 29) return false;
  std::uint64_t lengths =
      bits_at(bytes, position + 17) & ((std::uint64_t{1} << 3 * ((header >> 13U & 15U) + 4)) - 1);
  unsigned filled = 0;
  for (int i = 0; i < 19; ++i, lengths >>= 3U) filled += 128U >> (lengths & 7U) & 127U;
  return filled == 128;
}

/// Appends stored blocks to a stream that ends on a whole byte.
void store_run(std::string_view plain, bool last, std::string& stream) {
  while (!plain.empty()) {
    const std::string_view block = plain.substr(0, UINT16_MAX);
    plain.remove_prefix(block.size());
    stream += last && plain.empty() ? '\1' : '\0';
    stream += io::encode(block.size(), 2) + io::encode(~block.size(), 2);
    stream += block;
  }
}

}  // namespace

Compressor::Compressor(int level)
    : compressor_(libdeflate_alloc_compressor(level), libdeflate_free_compressor) {
  if (!compressor_ || zng_inflateInit2(&inflater_, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
}

std::string Compressor::deflate(std::string_view plain, bool last) {
  const std::vector<Run> runs = split_by_worth(plain);
  std::string stream;
  if (runs.size() > 1 || !runs[0].worth_deflating) stream.reserve(plain.size() + io::kKiB);
  for (const Run& run : runs) {
    const bool ends_stream = last && &run == &runs.back();
    if (run.worth_deflating) {
      deflate_run(run.bytes, ends_stream, stream);
    } else {
      store_run(run.bytes, ends_stream, stream);
    }
  }
  return stream;
}

void Compressor::deflate_run(std::string_view plain, bool last, std::string& stream) {
  output_.resize(
      std::max(output_.size(), libdeflate_deflate_compress_bound(compressor_.get(), plain.size())));
  const std::size_t size = libdeflate_deflate_compress(compressor_.get(), plain.data(), plain.size(),
                                                       output_.data(), output_.size());
  const std::size_t start = stream.size();
  stream.reserve(start + size + 5);
  stream.append(output_, 0, size);
  if (last) return;

  const std::string_view deflated = std::string_view(stream).substr(start);
  const std::optional<Block> found = search_final_block(deflated, plain);
  const Block block = found ? *found : walk_to_final_block(deflated, plain.size());
  char& first = stream[start + block.start / 8];
  first = static_cast<char>(static_cast<unsigned char>(first) & ~(1U << block.start % 8));
  stream.resize(start + (block.end + 3 + 7) / 8);  // The stored block's header is three zero bits.
  stream.append("\0\0\xFF\xFF", 4);
}

void Compressor::start_inflating(std::string_view input) {
  zng_inflateReset(&inflater_);
  inflater_.next_in = reinterpret_cast<const std::uint8_t*>(input.data());
  inflater_.avail_in = static_cast<std::uint32_t>(input.size());
  inflater_.next_out = reinterpret_cast<std::uint8_t*>(output_.data());
  inflater_.avail_out = static_cast<std::uint32_t>(output_.size());
}

std::size_t Compressor::bits_taken() const {
  return inflater_.total_in * 8 - (static_cast<unsigned>(inflater_.data_type) & 63U);
}

std::optional<std::size_t> Compressor::try_block(std::string_view deflated, std::size_t start,
                                                 std::string_view history) {
  const std::size_t next_byte = start / 8 + 1;
  start_inflating(deflated.substr(next_byte));
  const auto lead = static_cast<int>(next_byte * 8 - start);
  zng_inflatePrime(&inflater_, lead, static_cast<unsigned char>(deflated[start / 8]) >> start % 8);
  zng_inflateSetDictionary(&inflater_, reinterpret_cast<const std::uint8_t*>(history.data()),
                           static_cast<std::uint32_t>(history.size()));
  const bool ended =
      zng_inflate(&inflater_, Z_BLOCK) == Z_OK && (static_cast<unsigned>(inflater_.data_type) & 128U) != 0;
  return ended ? std::optional(next_byte * 8 + bits_taken()) : std::nullopt;
}

/// Looks backwards for the final block's header, which costs a fraction of inflating the chunk. A place
/// counts only if the block there ends the stream and inflates to exactly the end of the chunk.
std::optional<Compressor::Block> Compressor::search_final_block(std::string_view deflated,
                                                                std::string_view plain) {
  constexpr std::size_t kFarthest = 96 * io::kKiB, kLeastEvidence = 256;
  if (deflated.size() < 32 || plain.size() < 2 * kWindow || deflated.size() > plain.size() / 10 * 9)
    return std::nullopt;
  for (std::size_t end = deflated.size() - 16; end >= 6 && deflated.size() - end < kFarthest; end -= 6) {
    const std::uint64_t word = bits_at(deflated, (end - 6) * 8);
    // The places among these 48 where the bits are 1, 0, 1.
    for (std::uint64_t places = word & ~word >> 1U & word >> 2U & 0xFFFFFFFFFFFFU; places != 0;
         places &= places - 1) {
      const std::size_t start = (end - 6) * 8 + static_cast<std::size_t>(std::countr_zero(places));
      // Any history will do to learn the block's length, which says what the real history is.
      if (!could_start_block(deflated, start) || !try_block(deflated, start, plain.substr(0, kWindow)))
        continue;
      const auto length =
          static_cast<std::size_t>(reinterpret_cast<char*>(inflater_.next_out) - output_.data());
      if (inflater_.avail_in != 0 || length < kLeastEvidence || length > plain.size() - kWindow) continue;
      const std::optional<std::size_t> stop =
          try_block(deflated, start, plain.substr(plain.size() - length - kWindow, kWindow));
      if (stop && plain.ends_with(std::string_view(output_).substr(0, length))) return Block{start, *stop};
    }
  }
  return std::nullopt;
}

Compressor::Block Compressor::walk_to_final_block(std::string_view deflated, std::size_t plain_size) {
  start_inflating(deflated);
  Block block{0, 0};
  for (bool is_final = false; !is_final;) {
    if (zng_inflate(&inflater_, Z_BLOCK) != Z_OK || inflater_.total_out > plain_size) {
      fail("libdeflate wrote a stream that zlib-ng cannot read. Please report this");
    }
    is_final = (static_cast<unsigned>(inflater_.data_type) & 64U) != 0;
    block = {block.end, bits_taken()};
  }
  return block;
}

}  // namespace rocwheel::archive
