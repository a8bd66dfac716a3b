#include "formats/elf/header_room.hpp"

#include <elf.h>

#include "formats/elf/records.hpp"
#include "formats/elf/sections.hpp"

namespace rocwheel::elf {
namespace {

struct MovableTable {
  std::uint64_t tag, section_type;
};

constexpr std::array<MovableTable, 6> kMovableTables = {{{DT_HASH, SHT_HASH},
                                                         {DT_GNU_HASH, SHT_GNU_HASH},
                                                         {DT_SYMTAB, SHT_DYNSYM},
                                                         {DT_VERSYM, SHT_GNU_versym},
                                                         {DT_VERDEF, SHT_GNU_verdef},
                                                         {DT_VERNEED, SHT_GNU_verneed}}};
/// A program's start-up code may find these by their addresses, so they stay.
constexpr std::array<std::uint64_t, 4> kRelocationTables = {DT_RELA, DT_REL, DT_JMPREL, kDtRelr};

bool is_made_anew(const File& file, const Section& section) {
  const Segment* interpreter = file.find_segment(PT_INTERP);
  const Segment* dynamic = file.find_segment(PT_DYNAMIC);
  return section.name == kTailSection || section.name == kFillerSection ||
         (interpreter != nullptr && section.address == interpreter->address) ||
         (dynamic != nullptr && section.address == dynamic->address) ||
         file.find_tag(DT_STRTAB) == section.address;
}

bool can_move(const File& file, const Section& section) {
  if (file.find_offset(section.address, section.size) != section.offset) return false;
  // A table of versions whose last entry has gone keeps its name, and loses its tag and its type.
  if (section.type == SHT_NOTE || (section.type == SHT_PROGBITS && section.name.starts_with(".gnu.version")))
    return true;
  const auto* table = std::ranges::find(kMovableTables, section.type, &MovableTable::section_type);
  return table != kMovableTables.end() && file.find_tag(table->tag) == section.address;
}

/// PT_GNU_PROPERTY and the sections of notes name parts of a PT_NOTE again, and go where that goes.
std::vector<io::Range> merge_ranges(std::vector<io::Range> ranges) {
  std::ranges::sort(ranges, {}, &io::Range::offset);
  std::vector<io::Range> merged;
  for (const io::Range& range : ranges) {
    if (merged.empty() || !overlap(merged.back(), range)) {
      merged.push_back(range);
    } else {
      merged.back().size = std::max(merged.back().end(), range.end()) - merged.back().offset;
    }
  }
  return merged;
}

/// The loader goes by the dynamic section, whatever the section table says.
bool leaves_table_behind(const File& file, io::Range vacated, const std::vector<io::Range>& occupants) {
  return std::ranges::any_of(file.dynamic(), [&](const DynamicEntry& entry) {
    if (entry.value == 0 || (!locates_movable_table(entry) && !has(kRelocationTables, entry.tag)))
      return false;
    const io::Range start{file.find_offset(entry.value, 1).value_or(0), 1};
    return overlap(start, vacated) && !has(occupants, start.offset, &io::Range::offset);
  });
}

/// Without sections, all that is known to be free is the table and the segments that follow it closely.
std::uint64_t end_of_known_front(const File& file) {
  const io::Range table = segment_table_of(file);
  if (table.offset != header::size(file.identity())) return 0;
  std::vector<Segment> segments = file.segments();
  std::ranges::sort(segments, {}, &Segment::offset);
  std::uint64_t end = table.end();
  for (const Segment& segment : segments) {
    if ((is_note(segment) || segment.type == PT_INTERP) && segment.offset <= io::align_up(end, 8))
      end = std::max(end, bytes_of(segment).end());
  }
  return end;
}

std::uint64_t find_free_end(const File& file, const Segment& holder, const HeaderRoom& room) {
  if (!has_sound_sections(file)) return 0;
  std::uint64_t end = bytes_of(holder).end();
  for (const Section& section : file.sections()) {
    const io::Range bytes = bytes_of(section);
    const auto takes_it = [&](io::Range occupant) { return encloses(occupant, bytes); };
    if (bytes.size != 0 && !overlap(bytes, room.range) && std::ranges::none_of(room.occupants, takes_it))
      end = std::min(end, bytes.offset);
  }
  return end;
}

}  // namespace

bool is_note(const Segment& segment) { return segment.type == PT_NOTE || segment.type == kPtGnuProperty; }

bool locates_movable_table(const DynamicEntry& entry) {
  return has(kMovableTables, entry.tag, &MovableTable::tag);
}

std::optional<std::vector<io::Range>> list_occupants(const File& file, io::Range vacated) {
  constexpr std::array<std::uint64_t, 4> kWrittenAnew = {PT_LOAD, PT_PHDR, PT_INTERP, PT_DYNAMIC};
  std::vector<io::Range> occupants;
  for (const Segment& segment : file.segments()) {
    if (!overlap(bytes_of(segment), vacated) || has(kWrittenAnew, segment.type)) continue;
    if (!is_note(segment) || !io::fits(segment.offset, segment.file_size, file.source()->size()))
      return std::nullopt;
    occupants.push_back(bytes_of(segment));
  }
  if (has_sound_sections(file)) {
    for (const Section& section : file.sections()) {
      if (!overlap(bytes_of(section), vacated)) continue;
      if (is_loaded(section) && is_made_anew(file, section)) continue;
      if (!is_loaded(section) || !can_move(file, section)) return std::nullopt;
      occupants.push_back(bytes_of(section));
    }
  }
  occupants = merge_ranges(std::move(occupants));
  if (leaves_table_behind(file, vacated, occupants)) return std::nullopt;
  return occupants;
}

std::optional<HeaderRoom> find_header_room(const File& file, std::uint64_t size) {
  const io::Range room{header::size(file.identity()), size};
  const auto holder = std::ranges::find_if(file.segments(), [&](const Segment& segment) {
    return segment.type == PT_LOAD && encloses(bytes_of(segment), room);
  });
  if (holder == file.segments().end()) return std::nullopt;
  const std::uint64_t address = holder->address + room.offset - holder->offset;
  if (file.find_offset(address, room.size) != room.offset) return std::nullopt;
  if (!has_sound_sections(file) && room.end() > end_of_known_front(file)) return std::nullopt;
  std::optional<std::vector<io::Range>> occupants = list_occupants(file, room);
  if (!occupants) return std::nullopt;
  HeaderRoom found{room, address, std::move(*occupants)};
  found.free_end = find_free_end(file, *holder, found);
  return found;
}

}  // namespace rocwheel::elf
