#include "formats/gpu/loose_code.hpp"

#include "formats/gpu/codecs.hpp"
#include "formats/gpu/layout.hpp"
#include "formats/gpu/prune.hpp"

namespace rocwheel::gpu {
namespace {

constexpr std::string_view kZstdMagic = "\x28\xB5\x2F\xFD", kGzipMagic = "\x1F\x8B\x08";
/// 64 bits, little-endian, version 1, for HSA.
constexpr std::string_view kCodeObjectMagic = "\177ELF\x02\x01\x01\x40";
constexpr std::uint64_t kElfHeader = 64;

/// RFC 1952: ten bytes, and then the optional fields that the fourth announces.
std::uint64_t measure_gzip_header(const io::Source& file) {
  constexpr unsigned kChecksum = 2, kExtra = 4, kName = 8, kComment = 16;
  const std::uint64_t flags = io::load(file.read(0, 10), 3, 1);
  std::uint64_t size = 10;
  if ((flags & kExtra) != 0) size += 2 + io::load(file.read(size, 2), 0, 2);
  for (const unsigned text : {kName, kComment}) {
    if ((flags & text) != 0) size += file.read_string(size, 4 * io::kKiB).size() + 1;
  }
  return (flags & kChecksum) != 0 ? size + 2 : size;
}

bool is_linked_object(std::string_view head) {
  constexpr std::uint64_t kSharedObject = 3, kTypeAt = 16;
  return identify_code_object(head) && io::load(head, kTypeAt, 2) == kSharedObject;
}

/// Each adds what lies at the start of `rest`, and returns its size; 0 if it is not what it seemed.
std::uint64_t add_code_object(const io::SourcePtr& rest, std::map<Target, std::uint64_t>& bytes) {
  const std::string head = rest->peek(0, kElfHeader);
  if (head.size() < kElfHeader || !is_linked_object(head)) return 0;
  // The linker puts the section headers last.
  const io::Range headers{io::load(head, 40, 8), io::load(head, 58, 2) * io::load(head, 60, 2)};
  const std::optional<Target> target = identify_code_object(head).value_or(CodeObject{}).target;
  if (!target || !io::fits(headers.offset, headers.size, rest->size())) return 0;
  const std::uint64_t size = std::max(headers.end(), kElfHeader);
  bytes[*target] += size;
  return size;
}

std::uint64_t add_bundle(const io::SourcePtr& rest, std::map<Target, std::uint64_t>& bytes) {
  const std::optional<Bundle> bundle = read_first_bundle(rest);
  if (!bundle || code_object_version(rest, *bundle) == 0) return 0;
  for (const Entry& entry : bundle->entries) {
    if (entry.target && entry.range.size != 0) bytes[*entry.target] += bundle->stored_size(entry);
  }
  return bundle->range.size;
}

/// The offsets in the block at `at` where a code object or a bundle may start, in order.
std::vector<std::uint64_t> find_magics(const io::Source& data, std::uint64_t at) {
  const std::string block = data.peek(at, io::kMiB + kPlainMagic.size());
  std::vector<std::uint64_t> offsets;
  for (const std::string_view magic : {kCodeObjectMagic, kPlainMagic, kCompressedMagic}) {
    for (std::size_t hit = block.find(magic); hit < io::kMiB; hit = block.find(magic, hit + 1))
      offsets.push_back(at + hit);
  }
  std::ranges::sort(offsets);
  return offsets;
}

/// Runs `read`. Bytes that only start as device code does are no fault of the file's.
template <class Read>
auto unless_damaged(const Read& read) -> decltype(read()) {
  try {
    return read();
  } catch (const InputError&) {
    return {};
  }
}

io::SourcePtr pack_with_zstd(const io::SourcePtr& plain, io::Spool& spool) {
  const Layout layout{.size = plain->size()};
  std::vector<char> memory(Packer::memory_needed(io::Codec::zstd, layout));
  return spool.keep(plain->name(), 2 * plain->size() + io::kKiB, [&](const io::Sink& sink) {
    const std::unique_ptr<Packer> packer = Packer::make(io::Codec::zstd, layout, memory, sink);
    plain->stream([&](std::string_view bytes) { packer->write(bytes); });
    packer->finish();
  });
}

}  // namespace

io::SourcePtr unpack_code_file(const io::SourcePtr& file, const io::Limits& limits, io::Spool& spool) {
  const std::string magic = file->peek(0, kZstdMagic.size());
  if (magic != kZstdMagic && !magic.starts_with(kGzipMagic)) return nullptr;
  const io::Codec codec = magic == kZstdMagic ? io::Codec::zstd : io::Codec::deflate;
  const io::SourcePtr stream = unless_damaged([&] {
    const std::uint64_t start = codec == io::Codec::zstd ? 0 : measure_gzip_header(*file);
    const io::SourcePtr packed = io::slice(file, {start, file->size() - start}, file->name());
    const std::string head = io::inflate_start(*packed, codec, kElfHeader);
    return identify_code_object(head) || has_bundle_magic(head) ? packed : nullptr;
  });
  if (!stream) return nullptr;
  std::uint64_t size = 0;
  io::inflate(*stream, codec, [&](std::string_view bytes) {
    io::check_limit(limits, io::kSizeLimit, file->name(), size += bytes.size());
    return true;
  });
  return spool.keep(file->name(), size, [&](const io::Sink& sink) {
    io::inflate(*stream, codec, [&](std::string_view bytes) {
      sink(bytes);
      return true;
    });
  });
}

bool is_loadable(const io::SourcePtr& code) {
  if (is_linked_object(code->peek(0, kElfHeader))) return true;
  const std::optional<Bundle> bundle = read_first_bundle(code);
  return bundle && unless_damaged([&] { return code_object_version(code, *bundle); }) != 0;
}

std::map<Target, std::uint64_t> find_embedded_code(const io::SourcePtr& data) {
  std::map<Target, std::uint64_t> bytes;
  std::uint64_t taken = 0;  // Code that has been counted ends here.
  for (std::uint64_t at = 0; at < data->size(); at = std::max(at + io::kMiB, taken)) {
    for (const std::uint64_t offset : find_magics(*data, at)) {
      if (offset < taken) continue;
      const io::SourcePtr rest = io::slice(data, {offset, data->size() - offset});
      const bool is_bundle = has_bundle_magic(rest->peek(0, kPlainMagic.size()));
      taken = offset + unless_damaged([&] {
                return is_bundle ? add_bundle(rest, bytes) : add_code_object(rest, bytes);
              });
    }
  }
  return bytes;
}

io::SourcePtr prune_code_file(const io::SourcePtr& file, const io::SourcePtr& plain, const Choices& choices,
                              io::Spool& spool) {
  const std::string magic = file->peek(0, kZstdMagic.size());
  const io::SourcePtr pruned = prune(plain, list_bundles(plain), choices, Packing::compact, spool).content;
  if (!pruned || magic.starts_with(kGzipMagic)) return file;
  return magic == kZstdMagic ? pack_with_zstd(pruned, spool) : pruned;
}

}  // namespace rocwheel::gpu
