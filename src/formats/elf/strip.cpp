#include "formats/elf/strip.hpp"

#include <elf.h>

#include "formats/elf/debug.hpp"
#include "formats/elf/header_room.hpp"
#include "formats/elf/records.hpp"
#include "formats/elf/sections.hpp"
#include "formats/elf/tail.hpp"

namespace rocwheel::elf {
namespace {

bool is_for_tools(const Section& section) {
  constexpr std::array<std::string_view, 6> kStarts = {
      ".debug_", ".zdebug_", ".gnu.debuglto_", ".gnu.linkonce.wi.", ".stab.", ".gnu.build.attributes"};
  constexpr std::array<std::string_view, 5> kNames = {".debug", ".line", ".gdb_index", ".stab", ".stabstr"};
  return section.type == SHT_SYMTAB || has(kNames, section.name) ||
         std::ranges::any_of(kStarts,
                             [&](std::string_view start) { return section.name.starts_with(start); });
}

/// The numbers of the sections that stay. A symbol table takes its strings along, and what refers to it.
std::vector<std::size_t> list_kept_sections(const File& file) {
  const std::vector<Section>& sections = file.sections();
  const auto symbols = std::ranges::find(sections, SHT_SYMTAB, &Section::type);
  const std::size_t names = find_section_names(file);
  std::vector<std::size_t> kept = {0};
  for (std::size_t i = 1; i < sections.size(); ++i) {
    const Section& section = sections[i];
    const bool serves_symbols =
        symbols != sections.end() &&
        (i == symbols->link || section.link == static_cast<std::size_t>(symbols - sections.begin()));
    if (is_loaded(section) || i == names || !(is_for_tools(section) || serves_symbols)) kept.push_back(i);
  }
  return kept;
}

/// The parts of the file that the loader may read, and the gaps between them. A tool that appends a segment
/// leaves the debug data in such a gap. Whole pages are cut out of it, which changes offsets and no address.
class LoadedParts {
 public:
  explicit LoadedParts(const File& file) {
    const io::Range table = segment_table_of(file);
    const Described described(file, file.source()->size());
    const std::uint64_t unit = load_alignment(file);
    for (const io::Range& range : described.loaded_ranges) {
      if (!parts_.empty() && range.offset <= parts_.back().range.end()) {
        io::Range& last = parts_.back().range;
        last.size = std::max(last.end(), range.end()) - last.offset;
        continue;
      }
      Part part{range, parts_.empty() ? 0 : parts_.back().cut_before};
      // Old kernels need a program's header table at a fixed distance from the start; see tail.hpp.
      const bool is_pinned = file.is_program() && range.offset <= table.offset;
      if (!parts_.empty() && !is_pinned)
        part.cut_before += (range.offset - parts_.back().range.end()) / unit * unit;
      parts_.push_back(part);
    }
  }

  [[nodiscard]] bool holds(io::Range range) const {
    return std::ranges::any_of(
        parts_, [&](const Part& part) { return range.size != 0 && encloses(part.range, range); });
  }

  [[nodiscard]] std::uint64_t shift(std::uint64_t offset) const {
    const auto next =
        std::ranges::upper_bound(parts_, offset, {}, [](const Part& part) { return part.range.offset; });
    return offset - std::prev(next)->cut_before;
  }

  void append(const io::SourcePtr& source, io::Splice& body) const {
    for (const Part& part : parts_) {
      body.pad_to(part.range.offset - part.cut_before);
      body.append(source, part.range);
    }
  }

 private:
  struct Part {
    io::Range range;
    std::uint64_t cut_before;
  };

  std::vector<Part> parts_;
};

}  // namespace

std::string find_obstacle_to_stripping(const File& file) {
  if (const io::Range overlay = file.overlay(); overlay.size != 0)
    return fmt::format("that would move the {} that are appended to it", io::count_of(overlay.size, "byte"));
  if (has_debug_data(file) && !has_sound_sections(file))
    return "its section table does not say truly what is where";
  return "";
}

io::SourcePtr strip(const File& file) {
  if (!has_debug_data(file)) return file.source();
  const Identity& id = file.identity();
  const LoadedParts loaded(file);
  std::vector<Section> sections = file.sections();
  std::vector<std::size_t> order, carried;
  const std::size_t names = find_section_names(file);
  for (const std::size_t number : list_kept_sections(file)) {
    Section& section = sections[number];
    const bool stays =
        number == 0 || is_loaded(section) || (number != names && loaded.holds(bytes_of(section)));
    (stays ? order : carried).push_back(number);
    section.offset = loaded.shift(section.offset);
  }
  append(order, carried);
  std::vector<Segment> segments = file.segments();
  for (Segment& segment : segments) segment.offset = loaded.shift(segment.offset);

  const SectionTable table(file, std::move(sections), std::move(order));
  io::Splice body;
  loaded.append(table.renumber_symbols(file.source()), body);
  table.append(file.source(), carried, body);
  const std::uint64_t segment_table = loaded.shift(file.segment_table_offset());
  header::kSegmentTable.patch(id, body, segment_table);
  body.patch(segment_table, kSegmentForm.encode(id, segments));
  return body.finish(file.source()->name());
}

io::SourcePtr extract_debug_file(const File& file) {
  const Identity& id = file.identity();
  io::Splice body;
  body.append(file.source(), {0, header::size(id)});
  body.append_zeros(segment_table_of(file).size);

  // Each segment and section keeps its address and size, by which a debugger matches the two files.
  std::vector<Segment> segments = file.segments();
  std::vector<Section> sections = file.sections();
  std::vector<bool> is_placed(sections.size());
  for (Segment& segment : segments) {
    const io::Range old = bytes_of(segment);
    if (segment.type != PT_NOTE || !io::fits(old.offset, old.size, file.source()->size())) {
      segment.offset =
          segment.type == PT_LOAD ? segment.address % std::max(segment.alignment, kSmallestPage) : 0;
      segment.file_size = 0;
      continue;
    }
    body.pad_to(io::align_up(body.size(), 8));
    segment.offset = body.size();
    body.append(file.source(), old);
    for (std::size_t i = 0; i < sections.size(); ++i) {
      if (sections[i].type != SHT_NOTE || !encloses(old, bytes_of(file.sections()[i]))) continue;
      sections[i].offset = segment.offset + file.sections()[i].offset - old.offset;
      is_placed[i] = true;
    }
  }
  std::erase_if(segments, [](const Segment& segment) { return segment.type == PT_PHDR; });

  std::vector<std::size_t> order = list_indices(sections.size());
  std::vector<std::size_t> carried;
  for (std::size_t i = 1; i < sections.size(); ++i) {
    if (is_placed[i]) continue;
    if (!is_loaded(sections[i]) || sections[i].type == SHT_NOTE) {
      carried.push_back(i);
    } else {
      sections[i].type = SHT_NOBITS;
      sections[i].offset = body.size();
    }
  }
  // gdb warns of each section that the stripped file has and this one lacks, such as those of later edits.
  for (const std::string_view name : {kTailSection, kFillerSection, kFillerSection}) {
    order.push_back(sections.size());
    sections.push_back({.name = std::string(name), .type = SHT_NOBITS, .flags = SHF_ALLOC});
  }
  SectionTable(file, std::move(sections), std::move(order)).append(file.source(), carried, body);
  header::kSegmentTable.patch(id, body, header::size(id));
  header::kSegmentCount.patch(id, body, segments.size());
  body.patch(header::size(id), kSegmentForm.encode(id, segments));
  return body.finish(file.source()->name());
}

}  // namespace rocwheel::elf
