#include "formats/elf/header_room.hpp"

#include <elf.h>

#include "formats/elf/records.hpp"

namespace rocwheel::elf {
namespace {

constexpr std::uint64_t kNoteAlignment = 8, kLargestNotes = 64 * io::kKiB;

bool can_move(const Segment& segment) {
  return (is_note(segment) || segment.type == PT_INTERP) && segment.file_size <= kLargestNotes;
}

bool is_spare_byte(const File& file, std::uint64_t offset) {
  const auto moves = [&](io::Range bytes) {
    return std::ranges::any_of(file.segments(), [&](const Segment& segment) {
      return can_move(segment) && overlaps(segment, bytes);
    });
  };
  if (moves({offset, 1})) return true;
  if (file.source()->read(offset, 1)[0] != '\0') return false;
  // With no sections to say so, only the alignment before what moves is known to be padding.
  if (file.sections().empty()) return moves({offset, kNoteAlignment});
  return std::ranges::none_of(file.sections(), [&](const Section& section) {
    return section.type != SHT_NOBITS && offset - section.offset < section.size;
  });
}

}  // namespace

bool is_note(const Segment& segment) { return segment.type == PT_NOTE || segment.type == kPtGnuProperty; }

bool overlaps(const Segment& segment, io::Range bytes) {
  if (segment.file_size == 0 || bytes.size == 0) return false;
  return segment.offset - bytes.offset < bytes.size || bytes.offset - segment.offset < segment.file_size;
}

io::Range growth_of_table(const File& file, std::size_t entries) {
  const std::size_t size = kSegmentForm.size(file.identity());
  const std::size_t present = file.segments().size();
  return {file.segment_table_offset() + present * size, (std::max(entries, present) - present) * size};
}

bool can_grow_table(const File& file, io::Range growth) {
  const Segment& first = *file.find_segment(PT_LOAD);
  if (file.segment_table_offset() < first.offset || growth.end() > first.offset + first.file_size)
    return false;
  for (std::uint64_t offset = growth.offset; offset < growth.end(); ++offset) {
    if (!is_spare_byte(file, offset)) return false;
  }
  return true;
}

MovedNotes::MovedNotes(const File& file, const std::vector<io::Range>& vacated) {
  // PT_GNU_PROPERTY names a part of a PT_NOTE again, and must go where that goes. So the largest come first.
  std::vector<Segment> notes = file.segments();
  std::erase_if(notes, [](const Segment& segment) { return !is_note(segment) || !can_move(segment); });
  std::ranges::stable_sort(notes, std::greater{}, &Segment::file_size);
  for (const Segment& note : notes) {
    const io::Range old{note.offset, note.file_size};
    if (find(old) || std::ranges::none_of(vacated, [&](io::Range bytes) { return overlaps(note, bytes); }))
      continue;
    moves_.emplace_back(old, bytes_.size());
    bytes_ += file.source()->read(old.offset, old.size);
    bytes_.resize(io::align_up(bytes_.size(), kNoteAlignment));
  }
}

std::optional<io::Range> MovedNotes::find(io::Range old) const {
  for (const auto& [from, to] : moves_) {
    if (old.offset >= from.offset && io::fits(old.offset - from.offset, old.size, from.size))
      return io::Range{to + old.offset - from.offset, old.size};
  }
  return std::nullopt;
}

}  // namespace rocwheel::elf
