#include "formats/elf/tail.hpp"

#include <elf.h>

#include <bit>
#include <ranges>

#include "formats/elf/header_room.hpp"
#include "formats/elf/records.hpp"
#include "formats/elf/sections.hpp"
#include "io/hash.hpp"

namespace rocwheel::elf {
namespace {

// The word, the padding, the linker's share of the strings, and the tail's size. Release 0.2 ended the tail
// with the first three.
constexpr std::string_view kMarker = "rocwheel";
constexpr std::size_t kMarkerSize = 32, kClosingMarkerSize = 24;
/// A library is not a self-contained program with a payload, but it may end with a footer or a signature.
constexpr std::uint64_t kLongestFooter = 256 * io::kKiB;

bool is_load(const Segment& segment) { return segment.type == PT_LOAD; }

struct Position {
  std::uint64_t offset, address;
};

/// The first place that is free in both the file and memory.
Position nearest_position(const std::vector<Segment>& segments, std::uint64_t file_end,
                          std::uint64_t alignment) {
  const auto first = std::ranges::find_if(segments, is_load);
  // Measured from the first segment, because addresses may wrap.
  const std::uint64_t base = first == segments.end() ? 0 : first->address / alignment * alignment;
  std::uint64_t extent = 0;
  for (const Segment& segment : segments | std::views::filter(is_load)) {
    if (segment.address - base > kLargestImage) continue;  // It lies below the first.
    extent = std::max(extent, segment.address - base + std::max(segment.memory_size, segment.file_size));
  }
  // GNU strip packs a header table in the tail against the segment before it, and lowers the tail's address
  // by up to one unit of alignment to match. The spare unit keeps that off the last page of .bss.
  const std::uint64_t offset = io::align_up(file_end, 16);
  return {offset, base + io::align_up(extent, alignment) + alignment + offset % alignment};
}

/// The first place from `nearest` on that has the first segment's distance from offset to address.
Position aligned_with_first(const File& file, Position nearest, std::uint64_t alignment) {
  const Segment& first = *file.find_segment(PT_LOAD);
  const std::uint64_t distance = first.address - first.offset;
  const std::uint64_t free_address = nearest.address - nearest.offset % alignment;
  const std::uint64_t offset = std::max(nearest.offset, free_address - distance);
  if (offset > kLargestImage) file.damaged("it has no room for another segment");
  return {offset, offset + distance};
}

void repeat_overlay(const File& file, io::Splice& body) {
  const io::Range overlay = file.overlay();
  const std::uint64_t size = file.is_program() ? overlay.size : std::min(overlay.size, kLongestFooter);
  body.append(file.source(), {overlay.end() - size, size});
}

/// Whether what follows a tail is the copy that the edit put there, and not something added since.
bool is_repeated(const File& file, io::Range overlay, std::uint64_t body_end) {
  if (overlay.size > body_end) return false;
  return io::fingerprint(*io::slice(file.source(), overlay), 1) ==
         io::fingerprint(*io::slice(file.source(), {body_end - overlay.size, overlay.size}), 1);
}

/// The marker of the segment, if that is a tail which no other tool has extended.
std::optional<std::string> read_marker(const File& file, const Segment& segment) {
  if (segment.file_size < kClosingMarkerSize) return std::nullopt;
  const io::Range table = segment_table_of(file);
  std::string marker =
      file.source()->peek(table.offset == segment.offset ? table.end() : segment.offset, kMarkerSize);
  if (marker.size() == kMarkerSize && marker.starts_with(kMarker) &&
      io::load(marker, 24, 8) == segment.file_size)
    return marker;
  marker = file.source()->read(bytes_of(segment).end() - kClosingMarkerSize, kClosingMarkerSize);
  return marker.starts_with(kMarker) ? std::optional(marker) : std::nullopt;
}

/// Whether what follows the loaded part is sections and padding alone, and so can be put elsewhere.
bool accounts_for(const Described& described, std::uint64_t size) {
  const std::uint64_t loaded_end = described.loaded_end;
  std::uint64_t reached = loaded_end;
  for (const io::Range& range : described.ranges) {
    if (range.offset >= reached + kSmallestPage) return false;
    if (range.offset < loaded_end && range.end() > loaded_end) return false;
    reached = std::max(reached, range.end());
  }
  return size < reached + kSmallestPage;
}

/// How much of the file stays before the tail.
std::uint64_t measure_body(const File& file, const std::optional<OldTail>& old) {
  const Described described(file, old ? old->range.offset : file.source()->size());
  // Another tool may have changed the padding.
  const std::uint64_t size =
      old ? std::max(described.end, old->range.offset - old->padding) : file.source()->size();
  const bool can_part = has_sound_sections(file) && file.overlay().size == 0 && accounts_for(described, size);
  return can_part ? described.loaded_end : size;
}

/// Whether a section starts in the segment, or has bytes there.
bool holds_section(const Segment& segment, const std::vector<Section>& sections) {
  return std::ranges::any_of(sections, [&](const Section& section) {
    return overlap(bytes_of(section), bytes_of(segment)) ||
           (is_loaded(section) && section.size != 0 &&
            section.address - segment.address < segment.memory_size);
  });
}

class TailWriter {
 public:
  TailWriter(const File& file, TailContent content)
      : file_(file),
        id_(file.identity()),
        content_(std::move(content)),
        is_sound_(has_sound_sections(file)),
        body_size_(measure_body(file, content_.replaced)) {
    place_table();
    place_occupants();
    place_new_parts();
    follow_moves();
    add_segment();
  }

  io::SourcePtr write(io::SourcePtr source) {
    std::vector<std::size_t> carried;
    std::optional<SectionTable> table;
    if (is_sound_) {
      const std::vector<std::size_t> order = order_sections(carried);
      table.emplace(file_, content_.sections, order);
      source = table->renumber_symbols(source);
    }
    io::Splice body;
    body.append(without_occupants(source), {0, body_size_});
    body.pad_to(start_.offset);
    append_parts(source, body);
    if (table) {
      table->append(source, carried, body);
    } else {
      patch_sections(file_, content_.sections, body);
    }
    repeat_overlay(file_, body);
    if (!id_.is_64 && body.size() > UINT32_MAX) file_.damaged("it has no room for another segment");

    if (content_.dynamic_room) patch_dynamic(file_, content_.dynamic, *content_.dynamic_room, body);
    body.patch(table_.offset, kSegmentForm.encode(id_, content_.segments));
    header::kSegmentTable.patch(id_, body, table_.offset);
    header::kSegmentCount.patch(id_, body, content_.segments.size());
    return body.finish(file_.source()->name());
  }

 private:
  /// Bytes of the output, and their address.
  struct Spot {
    std::uint64_t offset = 0, address = 0, size = 0;
    [[nodiscard]] std::uint64_t end() const { return offset + size; }
  };

  /// Notes or a table, and their new place.
  struct Move {
    io::Range from;
    Spot to;
  };

  [[nodiscard]] std::uint64_t table_size() const {
    return (content_.segments.size() + 1) * kSegmentForm.size(id_);
  }

  [[nodiscard]] bool is_vacated(io::Range range) const {
    return (room_ && overlap(range, room_->range)) ||
           (content_.replaced && overlap(range, content_.replaced->range));
  }

  Spot take_from_tail(std::uint64_t size, std::uint64_t alignment) {
    const std::uint64_t at = io::align_up(size_, alignment);
    size_ = at + size;
    return {start_.offset + at, start_.address + at, size};
  }

  Spot take_from_room(std::uint64_t size) {
    const std::uint64_t at = io::align_up(room_used_, file_.word());
    room_used_ = at + size;
    return {room_->range.offset + at, room_->address + at, size};
  }

  void place_table() {
    // In a program with fixed addresses, patchelf takes all up to the first section of plain bytes for its
    // own use. Before 0.15 it does not look whether that is mapped and writable, so such a section comes
    // first.
    const std::uint64_t fence = is_sound_ && id_.type == ET_EXEC ? file_.word() : 0;
    room_ = find_header_room(file_, table_size() + fence);
    // Without PT_PHDR, glibc looks for the table in the first segment whose pages cover its offset. That
    // can be the data segment, whose last page it has just zeroed.
    std::vector<Segment>& segments = content_.segments;
    if (!room_ && file_.find_segment(PT_PHDR) == nullptr)
      segments.insert(segments.begin(), {.type = PT_PHDR, .flags = PF_R, .alignment = file_.word()});

    alignment_ = content_.page_size != 0 ? content_.page_size : load_alignment(file_);
    start_ = nearest_position(segments, body_size_, alignment_);
    if (!room_ && file_.is_program()) start_ = aligned_with_first(file_, start_, alignment_);
    table_ = room_ ? take_from_room(table_size()) : take_from_tail(table_size(), 1);
    if (room_ && fence != 0) fence_ = take_from_room(fence);
    marker_ = take_from_tail(kMarkerSize, 1);
  }

  [[nodiscard]] bool holds_notes(io::Range range) const {
    return std::ranges::any_of(file_.segments(), [&](const Segment& each) {
      return is_note(each) && overlap(bytes_of(each), range);
    });
  }

  /// Notes stay right behind the header table if they fit. A core dump keeps only that page of a file, and
  /// patchelf leaves a segment with no section behind unless it finds something there to move.
  void place_occupants() {
    if (content_.replaced) {
      for (const io::Range& range : content_.replaced->occupants)
        moves_.push_back({range, take_from_tail(range.size, 8)});
    }
    if (!room_) return;
    for (const io::Range& range : room_->occupants) {
      const std::uint64_t end = room_->range.offset + io::align_up(room_used_, file_.word()) + range.size;
      const bool stays_in_front = holds_notes(range) && end <= std::min(room_->free_end, kSmallestPage);
      moves_.push_back({range, stays_in_front ? take_from_room(range.size) : take_from_tail(range.size, 8)});
    }
  }

  void place_new_parts() {
    if (content_.dynamic_room && is_vacated(*content_.dynamic_room)) content_.dynamic_room.reset();
    if (!content_.dynamic.empty() && !content_.dynamic_room)
      dynamic_ = take_from_tail((content_.dynamic.size() + 1) * kDynamicForm.size(id_), 8);
    if (content_.interpreter && (content_.interpreter != file_.linkage().interpreter ||
                                 is_vacated(bytes_of(*file_.find_segment(PT_INTERP))))) {
      interpreter_ = take_from_tail(content_.interpreter->size() + 1, 1);
    }
    if (!content_.strings) return;
    const io::Range old{file_.offset_of(file_.find_tag(DT_STRTAB).value_or(0), 1), content_.kept_strings};
    if (content_.strings->size() > content_.kept_strings || is_vacated(old))
      strings_ = take_from_tail(content_.strings->size(), 1);
  }

  static void place(Segment& segment, Spot spot) {
    segment.offset = spot.offset;
    segment.address = segment.physical = spot.address;
    segment.file_size = segment.memory_size = spot.size;
  }

  void place(Section& section, Spot spot) {
    section.offset = spot.offset;
    section.address = spot.address;
    section.size = spot.size;
    // patchelf raises the alignment of what it moves.
    if (section.alignment > 1 && section.address % section.alignment != 0) section.alignment = 1;
    placed_.push_back(static_cast<std::size_t>(&section - content_.sections.data()));
  }

  void place_section(std::uint64_t old_address, std::uint64_t type, Spot spot) {
    for (std::size_t i = 0; i < content_.sections.size(); ++i) {
      const Section& old = file_.sections()[i];
      if (old.type == type && old.address == old_address && is_loaded(old) && old.size != 0) {
        place(content_.sections[i], spot);
        return;
      }
    }
  }

  [[nodiscard]] std::optional<Spot> find_moved(io::Range old) const {
    for (const auto& [from, to] : moves_) {
      const std::uint64_t into = old.offset - from.offset;
      if (old.size != 0 && encloses(from, old)) return Spot{to.offset + into, to.address + into, old.size};
    }
    return std::nullopt;
  }

  void follow_moves() {
    for (Section& section : content_.sections) {
      if (const auto moved = find_moved(bytes_of(section)); moved && is_loaded(section))
        place(section, *moved);
    }
    for (Segment& segment : content_.segments) {
      if (const auto moved = find_moved(bytes_of(segment)); moved && is_note(segment)) place(segment, *moved);
      if (segment.type == PT_PHDR) place(segment, table_);
      if (segment.type == PT_DYNAMIC && dynamic_) {
        place_section(segment.address, SHT_DYNAMIC, *dynamic_);
        place(segment, *dynamic_);
      }
      if (segment.type == PT_INTERP && interpreter_) {
        place_section(segment.address, SHT_PROGBITS, *interpreter_);
        place(segment, *interpreter_);
      }
    }
    for (DynamicEntry& entry : content_.dynamic | std::views::filter(locates_movable_table)) {
      if (const auto moved = find_moved({file_.find_offset(entry.value, 1).value_or(0), 1}))
        entry.value = moved->address;
    }
    if (!strings_) return;
    place_section(file_.find_tag(DT_STRTAB).value_or(0), SHT_STRTAB, *strings_);
    set_tag(content_.dynamic, DT_STRTAB, strings_->address);
  }

  void add_segment() {
    std::vector<Segment>& segments = content_.segments;
    const bool fits_class = id_.is_64 || start_.address + size_ <= UINT32_MAX;
    if (segments.size() + 1 >= PN_XNUM || !fits_class) file_.damaged("it has no room for another segment");
    // The loader writes to the dynamic section.
    Segment load{.type = PT_LOAD, .flags = PF_R | (dynamic_ ? PF_W : 0U), .alignment = alignment_};
    place(load, {start_.offset, start_.address, size_});
    segments.insert(std::ranges::find_if(segments | std::views::reverse, is_load).base(), load);
  }

  void add_section(std::string_view name, Spot spot) {
    const Section added{
        .name = std::string(name), .type = SHT_PROGBITS, .flags = SHF_ALLOC, .alignment = file_.word()};
    place(content_.sections.emplace_back(added), spot);
  }

  /// GNU strip misplaces a segment that has no section, such as one whose tables have moved on.
  void add_sections() {
    add_section(kTailSection, marker_);
    if (fence_) add_section(kFillerSection, *fence_);
    for (const Segment& segment : content_.segments | std::views::filter(is_load)) {
      const io::Range bytes = bytes_of(segment);
      if (bytes.size == 0 || bytes.offset < room_used_ + header::size(id_) || bytes.end() > body_size_)
        continue;
      if (!holds_section(segment, content_.sections))
        add_section(kFillerSection, {segment.offset, segment.address, segment.file_size});
    }
  }

  /// Those that go after the tail are added to `carried`.
  std::vector<std::size_t> order_sections(std::vector<std::size_t>& carried) {
    add_sections();
    const std::vector<Section>& sections = content_.sections;
    const std::size_t names = find_section_names(file_);
    std::vector<std::size_t> order = {0};
    for (std::size_t i = 1; i < file_.sections().size(); ++i) {
      const Section& section = sections[i];
      const bool is_old_marker = is_loaded(section) && is_vacated(bytes_of(file_.sections()[i]));
      if (has(placed_, i) || is_old_marker) continue;
      const bool is_carried = i == names || (!is_loaded(section) && section.offset >= body_size_);
      (is_carried ? carried : order).push_back(i);
    }
    for (const std::size_t number : placed_) {
      const auto lies_after = [&](std::size_t other) {
        return sections[other].offset > sections[number].offset;
      };
      order.insert(std::ranges::find_if(order, lies_after), number);
    }
    append(order, carried);
    return order;
  }

  /// A second copy would take room in an archive. Notes stay, since code may know where they were.
  [[nodiscard]] io::SourcePtr without_occupants(io::SourcePtr source) const {
    if (!room_) return source;
    for (const io::Range& range : room_->occupants) {
      if (holds_notes(range)) continue;
      io::Splice zeros;
      zeros.append_zeros(range.size);
      source = io::replace_bytes(source, range.offset, zeros.finish(""));
    }
    return source;
  }

  void append_parts(const io::SourcePtr& source, io::Splice& body) const {
    body.pad_to(marker_.offset);
    body.append(std::string(kMarker) + io::encode(start_.offset - body_size_, 8) +
                io::encode(content_.kept_strings, 8) + io::encode(size_, 8));
    for (const auto& [from, to] : moves_) {
      if (to.offset < start_.offset) {
        body.patch(to.offset, source->read(from.offset, from.size));
      } else {
        body.pad_to(to.offset);
        body.append(source, from);
      }
    }
    if (dynamic_) {
      body.pad_to(dynamic_->offset);
      body.append(kDynamicForm.encode(id_, content_.dynamic));
      body.pad_to(dynamic_->end());
    }
    if (interpreter_) body.append(*content_.interpreter + '\0');
    if (strings_) body.append(content_.strings);
  }

  const File& file_;
  const Identity& id_;
  TailContent content_;
  bool is_sound_;
  std::uint64_t body_size_;
  std::optional<HeaderRoom> room_;  ///< None if the header table moves into the tail.
  std::uint64_t room_used_ = 0;
  Position start_{};
  std::uint64_t alignment_ = 0, size_ = 0;
  Spot table_, marker_;
  std::vector<Move> moves_;
  std::optional<Spot> fence_, dynamic_, interpreter_, strings_;
  std::vector<std::size_t> placed_;  ///< The sections that have a new place.
};

}  // namespace

std::optional<OldTail> find_old_tail(const File& file) {
  const auto last = std::ranges::max_element(file.segments(), {}, [](const Segment& each) {
    return is_load(each) && each.file_size != 0 ? bytes_of(each).end() : 0;
  });
  if (last == file.segments().end() || !is_load(*last)) return std::nullopt;
  const std::optional<std::string> marker = read_marker(file, *last);
  std::optional<std::vector<io::Range>> occupants =
      marker ? list_occupants(file, bytes_of(*last)) : std::nullopt;
  if (!occupants) return std::nullopt;
  OldTail tail{.segment = static_cast<std::size_t>(last - file.segments().begin()),
               .range = bytes_of(*last),
               .padding = std::min(io::load(*marker, 8, 8), last->offset),
               .kept_strings = io::load(*marker, 16, 8),
               .occupants = std::move(*occupants)};
  // What follows the tail can be put behind another only if the sections describe it.
  const io::Range overlay = file.overlay();
  if (overlay.offset > tail.range.end() && !file.sections().empty() && !has_sound_sections(file))
    return std::nullopt;
  if (Described(file, file.source()->size()).loaded_end > tail.range.end()) return std::nullopt;
  if (!is_repeated(file, overlay, tail.range.offset - tail.padding)) return std::nullopt;
  return tail;
}

std::uint64_t page_size_of(const Identity& id) {
  constexpr std::array<std::uint16_t, 5> large = {EM_AARCH64, EM_PPC, EM_PPC64, EM_MIPS, kLoongArch};
  if (has(large, id.machine)) return 64 * io::kKiB;
  return id.machine == EM_SPARC || id.machine == EM_SPARCV9 ? 8 * io::kKiB : 4 * io::kKiB;
}

std::uint64_t load_alignment(const File& file) {
  std::uint64_t alignment = page_size_of(file.identity());
  for (const Segment& segment : file.segments() | std::views::filter(is_load)) {
    if (segment.alignment > 1024 * io::kMiB || std::popcount(segment.alignment) > 1) {
      file.damaged(fmt::format("a segment has the alignment {:#x}", segment.alignment));
    }
    alignment = std::max(alignment, segment.alignment);
  }
  return alignment;
}

void set_tag(std::vector<DynamicEntry>& entries, std::uint64_t tag, std::uint64_t value) {
  for (DynamicEntry& entry : entries) {
    if (entry.tag == tag) entry.value = value;
  }
}

void patch_dynamic(const File& file, const std::vector<DynamicEntry>& entries, io::Range room,
                   io::Splice& body) {
  std::string table = kDynamicForm.encode(file.identity(), entries);
  table.resize(room.size);
  body.patch(room.offset, std::move(table));
}

void patch_sections(const File& file, const std::vector<Section>& sections, io::Splice& body) {
  const Identity& id = file.identity();
  for (std::size_t i = 0; i < sections.size(); ++i) {
    std::string record = kSectionForm.encode(id, sections[i]);
    if (record != kSectionForm.encode(id, file.sections()[i]))
      body.patch(file.section_table_offset() + i * kSectionForm.size(id), std::move(record));
  }
}

io::SourcePtr add_tail(const File& file, const io::SourcePtr& patched, TailContent content) {
  return TailWriter(file, std::move(content)).write(patched);
}

}  // namespace rocwheel::elf
