#include "formats/gpu/bundles.hpp"

#include <array>
#include <set>

#include "formats/gpu/layout.hpp"
#include "io/parallel.hpp"

namespace rocwheel::gpu {
namespace {

constexpr std::uint64_t kLargestTable = 64 * io::kKiB;
constexpr std::size_t kMostBundles = 100'000, kMostEntries = 2'000'000;
constexpr std::uint64_t kLargestPlainBundle = std::uint64_t{1} << 34U;

/// An ID is `<kind>-<triple>-<target>`. The triple has three or four fields and a generic target has
/// hyphens of its own, so the target is found by how it starts.
std::optional<Target> target_of_entry(std::string_view id) {
  if (id.starts_with("host-")) return std::nullopt;
  if (id.ends_with(kSpirv)) return Target{std::string(kSpirv)};
  const std::size_t start = id.find("-gfx");
  return start == std::string_view::npos ? std::nullopt : parse_target(id.substr(start + 1));
}

/// Reads the entries; false if `table` ends before they do.
bool read_table(std::string_view table, std::uint64_t room, Bundle& bundle) {
  bundle.entries.clear();
  if (table.size() < kPlainMagic.size() + 8) return false;
  if (!table.starts_with(kPlainMagic)) fail("a compressed bundle does not hold a bundle");
  std::uint64_t at = kPlainMagic.size() + 8;
  std::uint64_t end = 0;
  for (std::uint64_t count = io::load(table, kPlainMagic.size(), 8); count != 0; --count) {
    if (!io::fits(at, 24, table.size()) || !io::fits(at + 24, io::load(table, at + 16, 8), table.size()))
      return false;
    const io::Range range{io::load(table, at, 8), io::load(table, at + 8, 8)};
    const std::string id(table.substr(at + 24, io::load(table, at + 16, 8)));
    if (range.size != 0 && !io::fits(range.offset, range.size, room))
      fail("the entry {} passes the end of its bundle", id);
    bundle.entries.push_back({id, target_of_entry(id), range});
    if (range.size != 0) end = std::max(end, range.end());
    at += 24 + id.size();
  }
  if (bundle.compression_version == 0) bundle.plain_size = bundle.range.size = std::max(at, end);
  return true;
}

/// The length of a zstd frame, from the headers of its blocks. A few bytes of it can stand for gigabytes.
std::uint64_t measure_zstd_frame(const io::Source& stream) {
  const std::uint64_t descriptor = io::load(stream.read(0, 5), 4, 1);
  const bool single_segment = (descriptor & 0x20U) != 0;
  const std::array<std::uint64_t, 4> dictionary_widths = {0, 1, 2, 4};
  const std::array<std::uint64_t, 4> size_widths = {single_segment ? 1U : 0U, 2, 4, 8};
  std::uint64_t at =
      (single_segment ? 5 : 6) + dictionary_widths.at(descriptor & 3U) + size_widths.at(descriptor >> 6U);
  for (bool last = false; !last;) {
    const std::uint64_t block = io::load(stream.read(at, 3), 0, 3);
    const bool repeats_one_byte = (block >> 1U & 3U) == 1;
    last = (block & 1U) != 0;
    at += 3 + (repeats_one_byte ? 1 : block >> 3U);
  }
  const bool has_checksum = (descriptor & 4U) != 0;
  return has_checksum ? at + 4 : at;
}

/// Only the end of the stream says where a version 1 bundle ends.
std::uint64_t measure_stream(const io::Source& stream, const Bundle& bundle) {
  if (bundle.codec == io::Codec::zstd) return measure_zstd_frame(stream);
  std::uint64_t seen = 0;
  const auto count = [&](std::string_view bytes) { return (seen += bytes.size()) <= bundle.plain_size; };
  const std::uint64_t used = io::inflate(stream, bundle.codec, count);
  return seen <= bundle.plain_size ? used : 0;
}

void read_compressed_header(const io::SourcePtr& section, Bundle& bundle) {
  const std::string head = section->peek(bundle.range.offset, 32);
  bundle.compression_version = static_cast<unsigned>(io::load(head, 4, 2));
  const std::uint64_t method = io::load(head, 6, 2);
  if (bundle.compression_version < 1 || bundle.compression_version > 3 || method > 1) {
    fail("a compressed bundle has the unknown version {} or method {}", bundle.compression_version, method);
  }
  const CompressedHeader header = compressed_header(bundle.compression_version);
  bundle.codec = method == 0 ? io::Codec::zlib : io::Codec::zstd;
  bundle.header_size = header.size();
  bundle.plain_size = io::load(head, 8 + header.total_width, header.plain_width);
  const std::uint64_t room = bundle.range.size;
  if (bundle.header_size > room || bundle.plain_size > kLargestPlainBundle)
    fail("a compressed bundle has an impossible size");
  if (header.total_width != 0) {
    bundle.range.size = io::load(head, 8, header.total_width);
  } else {
    const auto stream = io::slice(section, {bundle.range.offset + header.size(), room - header.size()});
    bundle.range.size = header.size() + measure_stream(*stream, bundle);
  }
  if (bundle.range.size <= header.size() || bundle.range.size > room)
    fail("a compressed bundle has an impossible size");
}

void read_entries(const io::SourcePtr& section, Bundle& bundle) {
  for (const std::uint64_t length : {kBundleAlignment, kLargestTable}) {
    if (read_table(read_plain_start(section, bundle, length), bundle.plain_size, bundle)) return;
  }
  fail("a bundle's table has no end");
}

/// Reads as much as says where the bundle ends: a plain one's table, or a compressed one's header.
Bundle locate_bundle(const io::SourcePtr& section, std::uint64_t offset) {
  const std::string magic = section->peek(offset, kPlainMagic.size());
  if (!has_bundle_magic(magic)) fail("something other than a bundle is there");
  Bundle bundle;
  bundle.range = {offset, section->size() - offset};
  bundle.plain_size = bundle.range.size;
  if (magic.starts_with(kCompressedMagic)) {
    read_compressed_header(section, bundle);
  } else {
    read_entries(section, bundle);
  }
  return bundle;
}

/// The offset of the first byte from `at` on that is not padding.
std::uint64_t skip_padding(const io::Source& section, std::uint64_t at) {
  while (at < section.size()) {
    const std::string bytes = section.peek(at, io::align_up(at + 1, kBundleAlignment) - at + 1);
    if (const std::size_t found = bytes.find_first_not_of('\0'); found != std::string::npos)
      return at + found;
    at += bytes.size();
  }
  return at;
}

/// A bundle, or what is wrong at the place where one should be.
struct Found {
  std::uint64_t offset = 0;
  Bundle bundle = {};
  std::string fault = {};

  void attempt(const std::function<void()>& step) {
    try {
      step();
    } catch (const InputError& error) {
      fault = error.what();
    }
  }
};

/// The next few bundles from `at` on, which moves past them. To read a compressed bundle's table is to unpack
/// its whole first block, so that is shared among the threads.
std::vector<Found> read_batch(const io::SourcePtr& section, std::uint64_t& at, unsigned jobs) {
  constexpr std::size_t kBatch = 256;
  std::vector<Found> batch;
  std::vector<std::size_t> compressed;
  // Go by the sizes. The magic can also occur inside code and compressed data.
  while (at < section->size() && batch.size() < kBatch) {
    Found& found = batch.emplace_back(Found{at});
    found.attempt([&] { found.bundle = locate_bundle(section, at); });
    if (!found.fault.empty()) break;
    if (found.bundle.compression_version != 0) compressed.push_back(batch.size() - 1);
    at = skip_padding(*section, found.bundle.range.end());
  }
  io::parallel_for(compressed.size(), jobs, [&](std::size_t i) {
    Found& found = batch[compressed[i]];
    found.attempt([&] { read_entries(section, found.bundle); });
  });
  return batch;
}

}  // namespace

std::uint64_t Bundle::stored_size(const Entry& entry) const {
  if (compression_version == 0 || plain_size == 0) return entry.range.size;
  const double share = static_cast<double>(entry.range.size) / static_cast<double>(plain_size);
  return static_cast<std::uint64_t>(share * static_cast<double>(range.size));
}

Targets Listing::targets() const {
  std::set<Target> seen;
  for (const Bundle& bundle : bundles) {
    for (const Entry& entry : bundle.entries) {
      if (entry.target && entry.range.size != 0) seen.insert(*entry.target);
    }
  }
  return in_order({seen.begin(), seen.end()});
}

std::uint64_t Listing::unpacked_size() const {
  std::uint64_t total = 0;
  for (const Bundle& bundle : bundles) total += bundle.compression_version == 0 ? 0 : bundle.plain_size;
  return total;
}

bool has_bundle_magic(std::string_view head) {
  return head.starts_with(kPlainMagic) || head.starts_with(kCompressedMagic);
}

Listing list_bundles(const io::SourcePtr& section, unsigned jobs) {
  Listing listing;
  std::size_t entries = 0;
  for (std::uint64_t at = skip_padding(*section, 0); at < section->size();) {
    for (Found& found : read_batch(section, at, jobs)) {
      if (listing.bundles.size() == kMostBundles)
        found.fault = fmt::format("there are more than {} bundles", kMostBundles);
      if (entries > kMostEntries)
        found.fault = fmt::format("there are more than {} code objects", kMostEntries);
      if (!found.fault.empty()) {
        listing.obstacle = fmt::format("at offset {:#x} of the device code, {}", found.offset, found.fault);
        return listing;
      }
      entries += found.bundle.entries.size();
      listing.bundles.push_back(std::move(found.bundle));
    }
  }
  return listing;
}

std::optional<Bundle> read_first_bundle(const io::SourcePtr& bytes) {
  Found found;
  found.attempt([&] {
    found.bundle = locate_bundle(bytes, 0);
    if (found.bundle.compression_version != 0) read_entries(bytes, found.bundle);
  });
  return found.fault.empty() ? std::optional(found.bundle) : std::nullopt;
}

std::string read_plain_start(const io::SourcePtr& section, const Bundle& bundle, std::uint64_t length) {
  if (bundle.compression_version == 0)
    return section->peek(bundle.range.offset, std::min(length, bundle.range.size));
  const io::Range stream{bundle.range.offset + bundle.header_size, bundle.range.size - bundle.header_size};
  return io::inflate_start(*io::slice(section, stream), bundle.codec, length);
}

std::optional<CodeObject> identify_code_object(std::string_view head) {
  constexpr std::uint64_t kAmdGpu = 224;
  if (head.size() < 52 || !head.starts_with("\177ELF") || io::load(head, 18, 2) != kAmdGpu)
    return std::nullopt;
  const auto version = static_cast<unsigned>(io::load(head, 8, 1) + 2);
  return CodeObject{target_of_flags(static_cast<std::uint32_t>(io::load(head, 48, 4)), version), version};
}

unsigned code_object_version(const io::SourcePtr& section, const Bundle& bundle) {
  constexpr std::uint64_t kHead = 64;
  for (const Entry& entry : bundle.entries) {
    if (!entry.target || entry.range.size < kHead) continue;
    if (bundle.compression_version != 0 && entry.range.offset > 16 * io::kMiB) break;
    std::string head = bundle.compression_version == 0
                           ? section->peek(bundle.range.offset + entry.range.offset, kHead)
                           : read_plain_start(section, bundle, entry.range.offset + kHead);
    if (bundle.compression_version != 0) head.erase(0, entry.range.offset);
    if (const auto object = identify_code_object(head)) return object->version;
  }
  return 0;
}

std::vector<std::uint64_t> list_wrappers(const io::Source& section) {
  constexpr std::uint64_t kSize = 24;
  constexpr std::uint64_t kBundleMagic = 0x48495046;
  std::vector<std::uint64_t> pointers;
  io::for_each_record(section, 0, section.size() / kSize, kSize,
                      [&](std::uint64_t index, std::string_view record) {
                        if (io::load(record, 0, 4) == kBundleMagic) pointers.push_back(index * kSize + 8);
                      });
  return pointers;
}

}  // namespace rocwheel::gpu
