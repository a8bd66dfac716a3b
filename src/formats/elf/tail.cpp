#include "formats/elf/tail.hpp"

#include <elf.h>

#include <bit>
#include <ranges>

#include "formats/elf/header_room.hpp"
#include "formats/elf/records.hpp"
#include "io/hash.hpp"

namespace rocwheel::elf {
namespace {

constexpr std::string_view kMarker = "rocwheel";
constexpr std::size_t kMarkerSize = 24;  // The word, the padding and the linker's share of the strings.
constexpr std::uint64_t kMostPadding = 64 * io::kKiB;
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
  // GNU strip packs the header table against the segment before it, and lowers the tail's address by up
  // to one unit of alignment to match. The spare unit keeps that off the last page of .bss.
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

struct Placement {
  Position tail;
  std::optional<io::Range> growth;  ///< What the header table newly takes, if it stays where it is.
};

Placement choose_placement(const File& file, const std::vector<Segment>& segments, std::uint64_t file_end,
                           std::uint64_t alignment) {
  const Position nearest = nearest_position(segments, file_end, alignment);
  if (!file.is_program()) return {nearest, std::nullopt};
  const Position padded = aligned_with_first(file, nearest, alignment);
  const io::Range growth = growth_of_table(file, segments.size() + 1);
  if (padded.offset - nearest.offset > kMostPadding && can_grow_table(file, growth)) return {nearest, growth};
  return {padded, std::nullopt};
}

void place(Segment& segment, Position tail, io::Range within) {
  segment.offset = tail.offset + within.offset;
  segment.address = segment.physical = tail.address + within.offset;
  segment.file_size = segment.memory_size = within.size;
}

/// Makes the section header of what was at `old_address` describe its new place, for tools that read
/// sections and for strip, which keeps nothing else.
void move_section(const File& file, std::uint64_t old_address, std::uint64_t type, Position tail,
                  io::Range within, io::Splice& body) {
  for (std::size_t i = 0; i < file.sections().size(); ++i) {
    Section section = file.sections()[i];
    if (section.type != type || section.address != old_address || (section.flags & SHF_ALLOC) == 0) continue;
    section.offset = tail.offset + within.offset;
    section.address = tail.address + within.offset;
    section.size = within.size;
    patch_section(file, i, section, body);
  }
}

void move_notes(const File& file, const MovedNotes& notes, Position start, std::vector<Segment>& segments,
                io::Splice& body) {
  for (Segment& segment : segments | std::views::filter(is_note)) {
    if (const auto moved = notes.find({segment.offset, segment.file_size})) place(segment, start, *moved);
  }
  for (std::size_t i = 0; i < file.sections().size(); ++i) {
    Section section = file.sections()[i];
    const auto moved = section.type == SHT_NOTE ? notes.find({section.offset, section.size}) : std::nullopt;
    if (!moved) continue;
    section.offset = start.offset + moved->offset;
    section.address = start.address + moved->offset;
    patch_section(file, i, section, body);
  }
}

/// Writes the header table over the old one, and what follows that.
void grow_table(const File& file, std::vector<Segment> segments, io::Splice& body) {
  for (Segment& segment : segments) {
    if (segment.type == PT_PHDR)
      segment.file_size = segment.memory_size = segments.size() * kSegmentForm.size(file.identity());
  }
  body.patch(file.segment_table_offset(), kSegmentForm.encode(file.identity(), segments));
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

}  // namespace

std::optional<OldTail> find_old_tail(const File& file) {
  const io::Range overlay = file.overlay();
  const auto segment = std::ranges::find_if(file.segments(), [&](const Segment& each) {
    return is_load(each) && each.file_size >= kMarkerSize && each.offset + each.file_size == overlay.offset;
  });
  if (segment == file.segments().end()) return std::nullopt;
  const std::string marker = file.source()->read(overlay.offset - kMarkerSize, kMarkerSize);
  const OldTail tail{.segment = static_cast<std::size_t>(segment - file.segments().begin()),
                     .range = {segment->offset, segment->file_size},
                     .padding = io::load(marker, 8, 8),
                     .kept_strings = io::load(marker, 16, 8)};
  if (!marker.starts_with(kMarker) || tail.padding > segment->offset) return std::nullopt;
  if (!is_repeated(file, overlay, segment->offset - tail.padding)) return std::nullopt;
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

void patch_section(const File& file, std::size_t index, const Section& section, io::Splice& body) {
  const Identity& id = file.identity();
  body.patch(file.section_table_offset() + index * kSectionForm.size(id), kSectionForm.encode(id, section));
}

std::uint64_t append_tail(const File& file, TailContent content, io::Splice& body) {
  const Identity& id = file.identity();
  std::vector<Segment>& segments = content.segments;
  const std::uint64_t alignment = content.page_size != 0 ? content.page_size : load_alignment(file);
  const auto [tail, growth] = choose_placement(file, segments, body.size(), alignment);
  const bool table_moves = !growth;
  const MovedNotes moved_notes(file, {content.replaced, growth.value_or(io::Range{})});
  if (const Segment* path = file.find_segment(PT_INTERP);
      path != nullptr && growth && overlaps(*path, *growth) && !content.interpreter) {
    content.interpreter = file.linkage().interpreter;
  }

  // Without PT_PHDR, glibc looks for the table in the first segment whose pages cover its offset. That
  // can be the data segment, whose last page it has just zeroed.
  if (table_moves && file.find_segment(PT_PHDR) == nullptr) {
    segments.insert(segments.begin(), {.type = PT_PHDR, .flags = PF_R, .alignment = file.word()});
  }
  const io::Range table{0, table_moves ? (segments.size() + 1) * kSegmentForm.size(id) : 0};
  const io::Range notes{table.end(), moved_notes.bytes().size()};
  const io::Range dynamic{notes.end(),
                          content.dynamic.empty() ? 0 : (content.dynamic.size() + 1) * kDynamicForm.size(id)};
  const io::Range interpreter{dynamic.end(), content.interpreter ? content.interpreter->size() + 1 : 0};
  const io::Range strings{interpreter.end(), content.strings ? content.strings->size() : 0};
  const io::Range whole{0, strings.end() + kMarkerSize};
  const bool fits_class = id.is_64 || std::max(tail.offset, tail.address) + whole.size <= UINT32_MAX;
  if (segments.size() + 1 >= PN_XNUM || !fits_class) file.damaged("it has no room for another segment");

  move_notes(file, moved_notes, {tail.offset + notes.offset, tail.address + notes.offset}, segments, body);
  for (Segment& segment : segments) {
    if (segment.type == PT_PHDR && table_moves) place(segment, tail, table);
    if (segment.type == PT_DYNAMIC && dynamic.size != 0) {
      move_section(file, segment.address, SHT_DYNAMIC, tail, dynamic, body);
      place(segment, tail, dynamic);
    }
    if (segment.type == PT_INTERP && content.interpreter) {
      move_section(file, segment.address, SHT_PROGBITS, tail, interpreter, body);
      place(segment, tail, interpreter);
    }
  }
  if (content.strings) {
    move_section(file, file.find_tag(DT_STRTAB).value_or(0), SHT_STRTAB, tail, strings, body);
    set_tag(content.dynamic, DT_STRTAB, tail.address + strings.offset);
  }
  // The loader writes to the dynamic section.
  Segment load{.type = PT_LOAD, .flags = PF_R | (dynamic.size != 0 ? PF_W : 0U), .alignment = alignment};
  place(load, tail, whole);
  segments.insert(std::ranges::find_if(segments | std::views::reverse, is_load).base(), load);

  const std::uint64_t padding = tail.offset - body.size();
  body.append_zeros(padding);
  if (table_moves) {
    body.append(kSegmentForm.encode(id, segments));
    body.patch(header::kSegmentTable.at(id), header::kSegmentTable.encode(id, tail.offset));
  } else {
    grow_table(file, segments, body);
  }
  body.append(moved_notes.bytes());
  if (dynamic.size != 0) body.append(kDynamicForm.encode(id, content.dynamic));
  body.pad_to(tail.offset + dynamic.end());
  if (content.interpreter) body.append(*content.interpreter + '\0');
  if (content.strings) body.append(content.strings);
  body.append(std::string(kMarker) + io::encode(padding, 8) + io::encode(content.kept_strings, 8));
  repeat_overlay(file, body);
  body.patch(header::kSegmentCount.at(id), header::kSegmentCount.encode(id, segments.size()));
  return tail.address + strings.offset;
}

}  // namespace rocwheel::elf
