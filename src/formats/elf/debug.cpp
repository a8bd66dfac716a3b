#include "formats/elf/debug.hpp"

#include <elf.h>

#include <utility>

#include "formats/elf/records.hpp"
#include "formats/elf/sections.hpp"
#include "io/hash.hpp"

namespace rocwheel::elf {
namespace {

bool is_dwarf(const Section& section) {
  return !is_loaded(section) && section.size != 0 &&
         (section.name.starts_with(".debug_") || section.name.starts_with(".zdebug_"));
}

/// Where all that the loader reads ends.
std::uint64_t end_of_loaded(const File& file) {
  std::uint64_t end = std::max<std::uint64_t>(header::size(file.identity()), segment_table_of(file).end());
  for (const Segment& segment : file.segments()) end = std::max(end, bytes_of(segment).end());
  for (const Section& section : file.sections()) {
    if (is_loaded(section) && section.type != SHT_NOBITS) end = std::max(end, section.offset + section.size);
  }
  return end;
}

}  // namespace

std::string read_build_id(const File& file) {
  for (const Segment& segment : file.segments()) {
    if (segment.type != PT_NOTE) continue;
    const std::string notes = file.source()->peek(segment.offset, std::min(segment.file_size, 16 * io::kMiB));
    const std::uint64_t alignment = segment.alignment == 8 ? 8 : 4;
    for (std::uint64_t at = 0; io::fits(at, 16, notes.size());) {
      const std::uint64_t start = io::align_up(at + 12 + file.load(notes, at, 4), alignment);
      const std::uint64_t size = file.load(notes, at + 4, 4);
      if (!io::fits(start, size, notes.size())) break;
      if (file.load(notes, at + 8, 4) == NT_GNU_BUILD_ID && notes.compare(at + 12, 4, {"GNU\0", 4}) == 0)
        return io::hex(notes.substr(start, size));
      at = io::align_up(start + size, alignment);
    }
  }
  return "";
}

bool has_debug_data(const File& file) {
  return std::ranges::any_of(file.sections(), [](const Section& section) {
    return section.type == SHT_SYMTAB || is_dwarf(section);
  });
}

io::SourcePtr without_dwarf(const File& file) {
  constexpr std::uint64_t kAlignment = 8;
  const Identity& id = file.identity();
  const std::uint64_t loaded = end_of_loaded(file);
  std::vector<Section> sections = file.sections();
  const auto is_free_dwarf = [&](const Section& section) {
    return is_dwarf(section) && section.offset >= loaded;
  };
  const auto straddles = [&](const Section& section) {
    return section.type != SHT_NOBITS && section.offset < loaded && section.offset + section.size > loaded;
  };
  if (id.type != ET_DYN || std::ranges::none_of(sections, is_free_dwarf) ||
      std::ranges::any_of(sections, straddles) || loaded > file.source()->size() || file.overlay().size != 0)
    return file.source();

  io::Splice body;
  body.append(file.source(), {0, loaded});
  for (Section& section : sections) {
    if (section.offset < loaded || is_loaded(section) || section.type == SHT_NOBITS) continue;
    if (is_dwarf(section)) {
      section.size = 0;
      section.flags &= ~std::uint64_t{SHF_COMPRESSED};
    }
    body.pad_to(io::align_up(body.size(), kAlignment));
    const io::Range old{std::exchange(section.offset, body.size()), section.size};
    body.append(file.source(), old);
  }
  body.pad_to(io::align_up(body.size(), kAlignment));
  header::kSectionTable.patch(id, body, body.size());
  body.append(kSectionForm.encode(id, sections));
  return body.size() < file.source()->size() ? body.finish(file.source()->name()) : file.source();
}

}  // namespace rocwheel::elf
