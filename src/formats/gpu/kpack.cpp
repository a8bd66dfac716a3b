#include "formats/gpu/kpack.hpp"

#include <nlohmann/json.hpp>

#include "io/bytes.hpp"
#include "io/splice.hpp"
#include "io/text.hpp"

namespace rocwheel::gpu {
namespace {

using Index = nlohmann::json;

constexpr std::string_view kKpackStart{"KPAK\1\0\0\0", 8};
constexpr std::uint64_t kKpackHeaderSize = 16, kFrameCountSize = 4, kFrameLengthSize = 4;
constexpr std::uint64_t kLargestMarker = 4 * io::kKiB, kLargestIndex = 32 * io::kMiB;

/// Stops the parser, which recurses, before deep nesting can use up the stack.
struct DepthGuard : nlohmann::detail::json_sax_acceptor<Index> {
  static constexpr int kDeepest = 8;
  int depth = 0;

  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): the parser is a template, and calls these.
  bool start_object(std::size_t /*size*/) { return ++depth <= kDeepest; }
  bool start_array(std::size_t /*size*/) { return ++depth <= kDeepest; }
  bool end_object() { return --depth >= 0; }
  bool end_array() { return --depth >= 0; }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)
};

/// An empty map unless the bytes start with one.
Index read_map(const std::string& bytes) {
  DepthGuard guard;
  if (!Index::sax_parse(bytes, &guard, Index::input_format_t::msgpack, false)) return Index::object();
  Index map = Index::from_msgpack(bytes, false, false);
  return map.is_object() ? map : Index::object();
}

std::optional<std::uint64_t> number_at(const Index& map, const char* key) {
  const auto found = map.find(key);
  if (found == map.end() || !found->is_number_unsigned()) return std::nullopt;
  return found->get<std::uint64_t>();
}

/// A key of a later format might refer to the frames too.
bool has_known_form(const Index& index) {
  static const Strings known = {"format_version",     "group_name",  "gfx_arch_family", "gfx_arches", "toc",
                                "compression_scheme", "zstd_offset", "zstd_size"};
  for (const auto& item : index.items()) {
    if (!has(known, item.key())) return false;
  }
  return number_at(index, "format_version") == 1 && index.value("toc", Index()).is_object() &&
         index.value("compression_scheme", Index()) == "zstd-per-kernel";
}

/// Each with its size before it. Nothing unless they fill `blob` exactly.
std::optional<std::vector<io::Range>> list_frames(const io::Source& archive, io::Range blob) {
  if (blob.size < kFrameCountSize) return std::nullopt;
  const std::uint64_t count = io::load(archive.read(blob.offset, kFrameCountSize), 0, kFrameCountSize);
  std::vector<io::Range> frames;
  std::uint64_t at = blob.offset + kFrameCountSize;
  while (frames.size() < std::min(count, kLargestIndex) && io::fits(at, kFrameLengthSize, blob.end())) {
    frames.push_back(
        {at, kFrameLengthSize + io::load(archive.read(at, kFrameLengthSize), 0, kFrameLengthSize)});
    at = frames.back().end();
  }
  if (frames.size() != count || at != blob.end()) return std::nullopt;
  return frames;
}

/// Removes the unwanted entries, and gives which frames the others use. Nothing if one is not understood.
std::optional<std::vector<bool>> filter_entries(Index& entries, std::size_t frames,
                                                const KpackFilter& is_wanted) {
  std::vector<bool> used(frames);
  for (auto entry = entries.begin(); entry != entries.end();) {
    const std::size_t mark = entry.key().rfind('#');
    const auto unit =
        mark == std::string::npos ? std::nullopt : io::parse_number(entry.key().substr(mark + 1));
    if (!unit || !entry->is_object()) return std::nullopt;
    if (!is_wanted(entry.key().substr(0, mark), *unit)) {
      entry = entries.erase(entry);
      continue;
    }
    for (const Index& for_gpu : *entry) {
      const std::uint64_t ordinal = number_at(for_gpu, "ordinal").value_or(frames);
      if (ordinal >= frames) return std::nullopt;
      used[ordinal] = true;
    }
    ++entry;
  }
  return used;
}

}  // namespace

Strings read_kpack_marker(const io::Source& marker) {
  Strings paths;
  for (const Index& path :
       read_map(marker.peek(0, kLargestMarker)).value("kpack_search_paths", Index::array())) {
    if (path.is_string()) paths.push_back(path.get<std::string>());
  }
  return paths;
}

std::optional<std::string> read_kpack_name(const io::Source& marker) {
  const Index name = read_map(marker.peek(0, kLargestMarker)).value("kernel_name", Index());
  if (!name.is_string()) return std::nullopt;
  return name.get<std::string>();
}

std::optional<std::uint64_t> read_kpack_unit(std::string_view record) {
  constexpr std::size_t kUnitAt = 16, kUnitSize = 4;
  if (!record.starts_with("HIPK") || record.size() < kUnitAt + kUnitSize) return std::nullopt;
  return io::load(record, kUnitAt, kUnitSize);
}

io::SourcePtr trim_kpack(const io::SourcePtr& archive, const KpackFilter& is_wanted) {
  const std::string header = archive->peek(0, kKpackHeaderSize);
  if (header.size() != kKpackHeaderSize || !header.starts_with(kKpackStart)) return archive;
  const std::uint64_t index_at = io::load(header, kKpackStart.size(), 8);
  if (index_at > archive->size() || archive->size() - index_at > kLargestIndex) return archive;
  Index index = read_map(archive->read(index_at, archive->size() - index_at));
  const io::Range blob{number_at(index, "zstd_offset").value_or(0),
                       number_at(index, "zstd_size").value_or(0)};
  const bool lies_between =
      blob.offset >= kKpackHeaderSize && blob.offset <= index_at && blob.size == index_at - blob.offset;
  if (!has_known_form(index) || !lies_between) return archive;
  const auto frames = list_frames(*archive, blob);
  const auto used = frames ? filter_entries(index["toc"], frames->size(), is_wanted) : std::nullopt;
  if (!frames || !used) return archive;

  // A frame that goes leaves an empty one, so that the ordinals hold.
  io::Splice trimmed;
  trimmed.append(archive, {0, blob.offset + kFrameCountSize});
  for (std::size_t ordinal = 0; ordinal < frames->size(); ++ordinal) {
    if ((*used)[ordinal]) {
      trimmed.append(archive, (*frames)[ordinal]);
    } else {
      trimmed.append_zeros(kFrameLengthSize);
    }
  }
  if (trimmed.size() == index_at) return archive;
  index["zstd_size"] = trimmed.size() - blob.offset;
  trimmed.patch(kKpackStart.size(), io::encode(trimmed.size(), 8));
  std::string packed;
  Index::to_msgpack(index, packed);
  trimmed.append(std::move(packed));
  return trimmed.finish(archive->name());
}

}  // namespace rocwheel::gpu
