#include <elf.h>

#include "formats/elf/editor.hpp"
#include "formats/elf/records.hpp"
#include "formats/elf/tail.hpp"

namespace rocwheel::elf {
namespace {

std::string make_header(const Identity& id, std::size_t segments, io::Range sections) {
  std::string bytes = ELFMAG;
  bytes.resize(header::size(id));
  bytes[EI_CLASS] = id.is_64 ? ELFCLASS64 : ELFCLASS32;
  bytes[EI_DATA] = id.big_endian ? ELFDATA2MSB : ELFDATA2LSB;
  bytes[EI_VERSION] = EV_CURRENT;
  io::store(bytes, 16, 2, ET_DYN, id.big_endian);
  io::store(bytes, 18, 2, id.machine, id.big_endian);
  io::store(bytes, 20, 4, EV_CURRENT, id.big_endian);
  header::kFlags.set(id, bytes, id.flags);
  header::kHeaderSize.set(id, bytes, header::size(id));
  header::kSegmentTable.set(id, bytes, header::size(id));
  header::kSegmentSize.set(id, bytes, kSegmentForm.size(id));
  header::kSegmentCount.set(id, bytes, segments);
  header::kSectionTable.set(id, bytes, sections.offset);
  header::kSectionSize.set(id, bytes, kSectionForm.size(id));
  header::kSectionCount.set(id, bytes, sections.size);
  header::kSectionNames.set(id, bytes, sections.size - 1);
  return bytes;
}

std::uint64_t add_string(std::string& table, std::string_view text) {
  table.append(text).push_back('\0');
  return table.size() - text.size() - 1;
}

}  // namespace

std::string make_forwarder(const Identity& like, const std::string& name, const std::string& target,
                           const std::string& search_path) {
  // One segment maps the start of the file at address 0, so offsets and addresses are the same.
  constexpr std::size_t kSegments = 3;
  const std::size_t word = like.is_64 ? 8 : 4;
  std::string image(header::size(like) + kSegments * kSegmentForm.size(like), '\0');
  std::string section_names(1, '\0');
  std::vector<Section> sections(1);
  const auto add_section = [&](std::string_view title, std::uint64_t type, std::uint64_t link,
                               std::uint64_t entry_size, const std::string& content) {
    Section& section = sections.emplace_back();
    section.name_offset = add_string(section_names, title);
    section.type = type;
    section.flags = SHF_ALLOC | (type == SHT_DYNAMIC ? SHF_WRITE : 0U);
    section.address = section.offset = io::align_up(image.size(), word);
    section.size = content.size();
    section.link = link;
    section.info = type == SHT_DYNSYM ? 1 : 0;
    section.alignment = word;
    section.entry_size = entry_size;
    image.resize(section.offset);
    image += content;
    return io::Range{section.offset, section.size};
  };

  std::string strings(1, '\0');
  std::vector<DynamicEntry> entries = {{DT_NEEDED, add_string(strings, target)},
                                       {DT_SONAME, add_string(strings, name)},
                                       {DT_RPATH, add_string(strings, search_path)}};
  const std::size_t cell = like.machine == EM_S390 ? word : 4;
  const std::string one = io::encode(1, cell, like.big_endian);
  const std::size_t symbol_size = symbol::size(like);
  append(entries,
         {{DT_STRTAB, add_section(".dynstr", SHT_STRTAB, 0, 0, strings).offset},
          {DT_SYMTAB, add_section(".dynsym", SHT_DYNSYM, 1, symbol_size, std::string(symbol_size, 0)).offset},
          {DT_HASH, add_section(".hash", SHT_HASH, 2, cell, one + one + std::string(2 * cell, 0)).offset},
          {DT_STRSZ, strings.size()},
          {DT_SYMENT, symbol_size},
          {DT_NULL, 0}});
  const io::Range dynamic =
      add_section(".dynamic", SHT_DYNAMIC, 1, kDynamicForm.size(like), kDynamicForm.encode(like, entries));
  add_section(".shstrtab", SHT_STRTAB, 0, 0, section_names + ".shstrtab" + '\0');
  sections.back().flags = sections.back().address = 0;

  const std::vector<Segment> segments = {
      {PT_LOAD, PF_R | PF_W, 0, 0, 0, dynamic.end(), dynamic.end(), page_size_of(like)},
      {PT_DYNAMIC, PF_R | PF_W, dynamic.offset, dynamic.offset, dynamic.offset, dynamic.size, dynamic.size,
       word},
      {PT_GNU_STACK, PF_R | PF_W, 0, 0, 0, 0, 0, 16}};
  image.resize(io::align_up(image.size(), word));
  const std::string front =
      make_header(like, kSegments, {image.size(), sections.size()}) + kSegmentForm.encode(like, segments);
  return image.replace(0, front.size(), front) + kSectionForm.encode(like, sections);
}

}  // namespace rocwheel::elf
