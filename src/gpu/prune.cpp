#include "rocwheel/gpu/prune.hpp"

#include <zstd.h>

#include "format.hpp"
#include "rocwheel/io/hash.hpp"
#include "rocwheel/io/splice.hpp"

#define ZLIB_CONST
#include <zlib-ng.h>

namespace rocwheel::gpu {
namespace {

bool drops_from(const Bundle& bundle, const Choices& choices) {
  return !std::ranges::all_of(bundle.entries, [&](const Entry& entry) { return is_kept(entry, choices); });
}

io::SourcePtr prune_plain(const io::SourcePtr& plain, const Bundle& bundle, const Choices& choices) {
  std::vector<Entry> kept = bundle.entries;
  std::erase_if(kept, [&](const Entry& entry) { return !is_kept(entry, choices); });
  std::string table = std::string(kPlainMagic) + io::encode(kept.size(), 8);
  std::uint64_t table_size = table.size();
  for (const Entry& entry : kept) table_size += 24 + entry.id.size();

  io::Splice result;
  result.append_zeros(table_size);
  for (const Entry& entry : kept) {
    // Keep the alignment that the entry had, up to a page.
    const std::uint64_t lowest_bit =
        (entry.range.offset | kBundleAlignment) & ~((entry.range.offset | kBundleAlignment) - 1);
    result.pad_to(io::align_up(result.size(), lowest_bit));
    table += io::encode(result.size(), 8) + io::encode(entry.range.size, 8) + io::encode(entry.id.size(), 8) +
             entry.id;
    if (entry.range.size != 0) result.append(plain, entry.range);
  }
  result.patch(0, table);
  return result.finish(plain->name());
}

void pack_with_zstd(const io::Source& plain, const io::Sink& sink) {
  const std::unique_ptr<ZSTD_CCtx, std::size_t (*)(ZSTD_CCtx*)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  // Code objects for related targets repeat each other at long distances.
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, 6);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_enableLongDistanceMatching, 1);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_windowLog, 25);
  ZSTD_CCtx_setPledgedSrcSize(context.get(), plain.size());
  std::string output(ZSTD_CStreamOutSize(), '\0');
  const auto feed = [&](std::string_view bytes, ZSTD_EndDirective directive) {
    ZSTD_inBuffer in{bytes.data(), bytes.size(), 0};
    for (bool more = true; more;) {
      ZSTD_outBuffer out{output.data(), output.size(), 0};
      const std::size_t left = ZSTD_compressStream2(context.get(), &out, &in, directive);
      if (ZSTD_isError(left) != 0) fail("{}: zstd failed: {}", plain.name(), ZSTD_getErrorName(left));
      sink({output.data(), out.pos});
      more = directive == ZSTD_e_end ? left != 0 : in.pos < in.size;
    }
  };
  plain.stream([&](std::string_view bytes) { feed(bytes, ZSTD_e_continue); });
  feed({}, ZSTD_e_end);
}

void pack_with_zlib(const io::Source& plain, const io::Sink& sink) {
  zng_stream stream = {};
  if (zng_deflateInit(&stream, Z_BEST_COMPRESSION) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<zng_stream, int (*)(zng_stream*)> closer(&stream, zng_deflateEnd);
  std::string output(256 * io::kKiB, '\0');
  const auto feed = [&](std::string_view bytes, int flush) {
    stream.next_in = reinterpret_cast<const std::uint8_t*>(bytes.data());
    stream.avail_in = static_cast<std::uint32_t>(bytes.size());
    for (stream.avail_out = 0; stream.avail_out == 0;) {
      stream.next_out = reinterpret_cast<std::uint8_t*>(output.data());
      stream.avail_out = static_cast<std::uint32_t>(output.size());
      zng_deflate(&stream, flush);
      sink({output.data(), output.size() - stream.avail_out});
    }
  };
  plain.stream([&](std::string_view bytes) { feed(bytes, Z_NO_FLUSH); });
  feed({}, Z_FINISH);
}

/// Keeps the bundle's version and method, since the runtime that reads it may know no other.
io::SourcePtr prune_compressed(const io::SourcePtr& stored, const Bundle& bundle, const Choices& choices,
                               io::Spool& spool) {
  const auto stream = io::slice(stored, {bundle.header_size, stored->size() - bundle.header_size});
  const auto unpacked =
      std::make_shared<io::Spool>()->keep(stored->name(), bundle.plain_size, [&](const io::Sink& sink) {
        io::inflate(*stream, bundle.codec, [&](std::string_view bytes) {
          sink(bytes);
          return true;
        });
      });
  const io::SourcePtr plain = prune_plain(unpacked, bundle, choices);
  const io::SourcePtr packed =
      spool.keep(stored->name(), plain->size() * 2 + io::kKiB, [&](const io::Sink& sink) {
        (bundle.codec == io::Codec::zstd ? pack_with_zstd : pack_with_zlib)(*plain, sink);
      });
  io::Digest hash("md5");
  plain->stream([&](std::string_view bytes) { hash.update(bytes); });

  const CompressedHeader header = compressed_header(bundle.compression_version);
  io::Splice result;
  result.append(stored->read(0, 8) + io::encode(header.size() + packed->size(), header.total_width) +
                io::encode(plain->size(), header.plain_width) + hash.finish().substr(0, 8));
  result.append(packed);
  return result.finish(stored->name());
}

}  // namespace

bool is_kept(const Entry& entry, const Choices& choices) {
  return !entry.target || wanted(*entry.target, choices);
}

bool drops_any(const Listing& listing, const Choices& choices) {
  return std::ranges::any_of(listing.bundles,
                             [&](const Bundle& bundle) { return drops_from(bundle, choices); });
}

Pruned prune(const io::SourcePtr& section, const Listing& listing, const Choices& choices, Packing packing,
             io::Spool& spool) {
  if (!listing.obstacle.empty()) return {nullptr, {}, listing.obstacle};
  Pruned pruned;
  io::Splice content;
  for (const Bundle& bundle : listing.bundles) {
    io::SourcePtr kept = io::slice(section, bundle.range);
    if (drops_from(bundle, choices)) {
      kept = bundle.compression_version == 0 ? prune_plain(kept, bundle, choices)
                                             : prune_compressed(kept, bundle, choices, spool);
    }
    const std::uint64_t packed =
        std::min(io::align_up(content.size(), kBundleAlignment), bundle.range.offset);
    if (content.size() > bundle.range.offset) break;
    content.pad_to(packing == Packing::compact ? packed : bundle.range.offset);
    pruned.moved[bundle.range.offset] = content.size();
    content.append(kept);
  }
  if (pruned.moved.size() != listing.bundles.size() || content.size() > section->size()) {
    return {nullptr, {}, "a bundle would grow when it is packed again"};
  }
  if (packing == Packing::in_place) content.pad_to(section->size());
  pruned.content = content.finish(section->name());
  return pruned;
}

}  // namespace rocwheel::gpu
