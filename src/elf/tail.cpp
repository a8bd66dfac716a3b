#include "tail.hpp"

#include <elf.h>

#include <bit>
#include <ranges>

#include "records.hpp"

namespace rocwheel::elf {
namespace {

constexpr std::string_view kMarker = "rocwheel";
constexpr std::size_t kMarkerSize = 24;  // The word, the padding and the linker's share of the strings.

bool is_load(const Segment& segment) { return segment.type == PT_LOAD; }

struct Position {
  std::uint64_t offset, address;
};

Position choose_position(const File& file, const std::vector<Segment>& segments, std::uint64_t file_end,
                         std::uint64_t alignment) {
  std::uint64_t memory_end = 0;
  for (const Segment& segment : segments | std::views::filter(is_load)) {
    memory_end = std::max(memory_end, segment.address + segment.memory_size);
  }
  // GNU strip packs the header table against the segment before it, and lowers the tail's address by up
  // to one unit of alignment to match. The spare unit keeps that off the last page of .bss.
  const std::uint64_t free_address = io::align_up(memory_end, alignment) + alignment;
  const std::uint64_t offset = io::align_up(file_end, 16);
  const auto first = std::ranges::find_if(segments, is_load);
  if (!file.is_program() || first == segments.end()) return {offset, free_address + offset % alignment};
  // Before Linux 5.18 the kernel tells a program that its headers are at e_phoff plus the first segment's
  // distance from address to offset. The tail must keep that distance, at the cost of some zeros.
  const std::uint64_t distance = first->address - first->offset;
  if (distance > first->address) file.damaged("its first segment lies below address zero");
  const std::uint64_t padded = std::max(offset, free_address - distance);
  return {padded, padded + distance};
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

}  // namespace

std::optional<OldTail> find_old_tail(const File& file) {
  const std::uint64_t size = file.source()->size();
  for (std::size_t i = 0; i < file.segments().size(); ++i) {
    const Segment& segment = file.segments()[i];
    if (!is_load(segment) || segment.offset != file.segment_table_offset() ||
        segment.file_size < kMarkerSize || segment.offset + segment.file_size != size) {
      continue;
    }
    const std::string marker = file.source()->read(size - kMarkerSize, kMarkerSize);
    const OldTail tail{
        i, {segment.offset, segment.file_size}, io::load(marker, 8, 8), io::load(marker, 16, 8)};
    if (marker.starts_with(kMarker) && tail.padding <= segment.offset) return tail;
  }
  return std::nullopt;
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
  const Position tail = choose_position(file, segments, body.size(), alignment);

  // Without PT_PHDR, glibc looks for the table in the first segment whose pages cover its offset. That
  // can be the data segment, whose last page it has just zeroed.
  if (file.find_segment(PT_PHDR) == nullptr) {
    segments.insert(segments.begin(), {.type = PT_PHDR, .flags = PF_R, .alignment = file.word()});
  }
  const io::Range table{0, (segments.size() + 1) * kSegmentForm.size(id)};
  const io::Range dynamic{table.end(),
                          content.dynamic.empty() ? 0 : (content.dynamic.size() + 1) * kDynamicForm.size(id)};
  const io::Range interpreter{dynamic.end(), content.interpreter ? content.interpreter->size() + 1 : 0};
  const io::Range strings{interpreter.end(), content.strings ? content.strings->size() : 0};
  const io::Range whole{0, strings.end() + kMarkerSize};
  const bool fits_class = id.is_64 || std::max(tail.offset, tail.address) + whole.size <= UINT32_MAX;
  if (segments.size() + 1 >= PN_XNUM || !fits_class) file.damaged("it has no room for another segment");

  for (Segment& segment : segments) {
    if (segment.type == PT_PHDR) place(segment, tail, table);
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
  body.append(kSegmentForm.encode(id, segments));
  if (dynamic.size != 0) body.append(kDynamicForm.encode(id, content.dynamic));
  body.pad_to(tail.offset + dynamic.end());
  if (content.interpreter) body.append(*content.interpreter + '\0');
  if (content.strings) body.append(content.strings);
  body.append(std::string(kMarker) + io::encode(padding, 8) + io::encode(content.kept_strings, 8));
  body.patch(header::kSegmentTable.at(id), header::kSegmentTable.encode(id, tail.offset));
  body.patch(header::kSegmentCount.at(id), header::kSegmentCount.encode(id, segments.size()));
  return tail.address + strings.offset;
}

}  // namespace rocwheel::elf
