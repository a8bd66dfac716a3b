#include "formats/elf/sections.hpp"

#include <elf.h>

#include <bit>
#include <utility>

#include "formats/elf/records.hpp"

namespace rocwheel::elf {
namespace {

constexpr std::uint64_t kLongestSectionName = 64 * io::kKiB, kMostUnloadedAlignment = 64 * io::kKiB;

bool info_is_section(const Section& section) {
  return section.type == SHT_REL || section.type == SHT_RELA || (section.flags & SHF_INFO_LINK) != 0;
}

bool share_bytes(const std::vector<Section>& sections) {
  std::vector<io::Range> ranges;
  for (const Section& section : sections) {
    if (bytes_of(section).size != 0) ranges.push_back(bytes_of(section));
  }
  std::ranges::sort(ranges, {}, &io::Range::offset);
  return std::ranges::adjacent_find(ranges, overlap) != ranges.end();
}

struct SectionMove {
  std::uint64_t number = 0, distance = 0;
};

/// The records are changed as they are read, since the table may be of any size.
io::SourcePtr with_moved_symbols(const io::SourcePtr& table, const Identity& id,
                                 const std::vector<SectionMove>& moves) {
  return io::from_filler(table->name(), table->size(), [=](std::uint64_t offset, std::span<char> out) {
    const std::size_t size = symbol::size(id);
    const std::uint64_t skipped = offset % size;
    std::string records = table->peek(offset - skipped, (skipped + out.size() + size - 1) / size * size);
    for (std::size_t at = 0; at + size <= records.size(); at += size) {
      const std::string_view record = std::string_view(records).substr(at, size);
      const std::uint64_t home = symbol::kSection.get(id, record);
      if (home == SHN_UNDEF || home >= moves.size()) continue;
      const auto set = [&](const Place& field, std::uint64_t value) {
        io::store(records, at + field.at(id), field.width(id), value, id.big_endian);
      };
      const SectionMove& move = moves[home];
      set(symbol::kSection, move.number != 0 ? move.number : SHN_ABS);
      if (move.distance != 0) set(symbol::kValue, symbol::kValue.get(id, record) + move.distance);
    }
    std::ranges::copy(std::string_view(records).substr(skipped, out.size()), out.begin());
  });
}

}  // namespace

bool is_loaded(const Section& section) { return (section.flags & SHF_ALLOC) != 0; }

io::Range bytes_of(const Section& section) {
  return {section.offset, section.type == SHT_NOBITS || section.type == SHT_NULL ? 0 : section.size};
}

bool overlap(io::Range one, io::Range other) {
  if (one.size == 0 || other.size == 0) return false;
  return other.holds(one.offset) || one.holds(other.offset);
}

bool encloses(io::Range outer, io::Range inner) {
  return inner.offset >= outer.offset && io::fits(inner.offset - outer.offset, inner.size, outer.size);
}

io::Range segment_table_of(const File& file) {
  return {file.segment_table_offset(), file.segments().size() * kSegmentForm.size(file.identity())};
}

std::size_t find_section_names(const File& file) {
  return header::kSectionNames.get(file.identity(), file.source()->read(0, header::size(file.identity())));
}

bool has_sound_sections(const File& file) {
  const std::vector<Section>& sections = file.sections();
  const std::size_t names = find_section_names(file);
  if (names == 0 || names >= sections.size() || sections.size() + 1 >= SHN_LORESERVE) return false;
  if (sections[names].type != SHT_STRTAB || is_loaded(sections[names])) return false;
  const io::Range elf_header{0, header::size(file.identity())};
  const auto is_sound = [&](const Section& section) {
    if (section.link == names || section.name_offset >= sections[names].size) return false;
    if (overlap(bytes_of(section), elf_header) || overlap(bytes_of(section), segment_table_of(file)))
      return false;
    if (section.type != SHT_DYNSYM) return true;
    return file.find_tag(DT_SYMTAB).value_or(section.address) == section.address &&
           file.find_offset(section.address, section.size) == section.offset;
  };
  return std::ranges::all_of(sections, is_sound) && !share_bytes(sections);
}

Described::Described(const File& file, std::uint64_t limit) {
  const auto add = [&](io::Range range, bool loaded) {
    if (range.size == 0 || !io::fits(range.offset, range.size, limit)) return;
    ranges.push_back(range);
    end = std::max(end, range.end());
    if (!loaded) return;
    loaded_ranges.push_back(range);
    loaded_end = std::max(loaded_end, range.end());
  };
  add({0, header::size(file.identity())}, true);
  add(segment_table_of(file), true);
  add({file.section_table_offset(), file.sections().size() * kSectionForm.size(file.identity())}, false);
  for (const Segment& segment : file.segments()) add(bytes_of(segment), true);
  for (const Section& section : file.sections()) add(bytes_of(section), is_loaded(section));
  std::ranges::sort(ranges, {}, &io::Range::offset);
  std::ranges::sort(loaded_ranges, {}, &io::Range::offset);
}

SectionTable::SectionTable(const File& file, std::vector<Section> sections, std::vector<std::size_t> order)
    : file_(file), sections_(std::move(sections)), order_(std::move(order)), new_numbers_(sections_.size()) {
  for (std::size_t i = 0; i < order_.size(); ++i) new_numbers_[order_[i]] = i;
}

io::SourcePtr SectionTable::renumber_symbols(io::SourcePtr source) const {
  std::vector<SectionMove> moves;
  bool any_moves = false;
  for (std::size_t i = 0; i < file_.sections().size(); ++i) {
    const Section& old = file_.sections()[i];
    moves.push_back({new_numbers_[i], sections_[i].address - old.address});
    any_moves = any_moves || (is_loaded(old) && (moves.back().number != i || moves.back().distance != 0));
  }
  // ELF allows one table of each kind.
  for (const std::uint64_t type : {SHT_DYNSYM, SHT_SYMTAB}) {
    const auto table = std::ranges::find(file_.sections(), type, &Section::type);
    if (table == file_.sections().end() || new_numbers_[table - file_.sections().begin()] == 0) continue;
    if (is_loaded(*table) && !any_moves) continue;
    source =
        io::replace_bytes(source, table->offset,
                          with_moved_symbols(io::slice(source, bytes_of(*table)), file_.identity(), moves));
  }
  return source;
}

std::string SectionTable::name_of(std::size_t number) const {
  if (number >= file_.sections().size()) return sections_[number].name;
  // Section::name is cut short.
  const io::SourcePtr names =
      io::slice(file_.source(), bytes_of(file_.sections()[find_section_names(file_)]));
  return names->read_string(sections_[number].name_offset, kLongestSectionName);
}

void SectionTable::append(const io::SourcePtr& source, const std::vector<std::size_t>& carried,
                          io::Splice& body) const {
  const Identity& id = file_.identity();
  const auto renumbered = [&](std::uint64_t old) {
    return old < new_numbers_.size() ? new_numbers_[old] : 0;
  };
  std::vector<Section> table;
  std::string names(1, '\0');
  for (const std::size_t number : order_) {
    Section& section = table.emplace_back(sections_[number]);
    section.link = renumbered(section.link);
    if (info_is_section(section)) section.info = renumbered(section.info);
    const std::string name = name_of(number);
    section.name_offset = name.empty() ? 0 : names.size();
    if (!name.empty()) names += name + '\0';
    if (names.size() > 16 * io::kMiB) file_.damaged("the names of its sections have no end");
  }

  const std::size_t names_number = find_section_names(file_);
  for (const std::size_t number : carried) {
    Section& section = table[new_numbers_[number]];
    const bool is_sane =
        std::has_single_bit(section.alignment) && section.alignment <= kMostUnloadedAlignment;
    body.pad_to(io::align_up(body.size(), is_sane ? section.alignment : 1));
    section.offset = body.size();
    if (number == names_number) {
      section.size = names.size();
      body.append(names);
    } else if (const io::Range bytes = bytes_of(file_.sections()[number]); bytes.size != 0) {
      body.append(source, bytes);
    }
  }
  body.pad_to(io::align_up(body.size(), file_.word()));
  header::kSectionTable.patch(id, body, body.size());
  header::kSectionCount.patch(id, body, table.size());
  header::kSectionNames.patch(id, body, new_numbers_[names_number]);
  body.append(kSectionForm.encode(id, table));
}

}  // namespace rocwheel::elf
