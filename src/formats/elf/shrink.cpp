#include "formats/elf/shrink.hpp"

#include <elf.h>

#include <set>

#include "formats/elf/editor.hpp"
#include "formats/elf/faults.hpp"
#include "formats/elf/records.hpp"
#include "formats/elf/relocations.hpp"
#include "formats/elf/symbols.hpp"
#include "formats/elf/tail.hpp"

namespace rocwheel::elf {
namespace {

/// Finds every word that holds the address of an object, and works out its new value.
class References {
 public:
  References(const File& file, const Section& section, const Shrink& shrink)
      : file_(file),
        section_(section),
        shrink_(shrink),
        unrelocated_(shrink.pointers.begin(), shrink.pointers.end()) {
    follow_symbols();
    for_each_relocation(file_, [&](const Relocation& entry) { follow(entry); });
    for (const std::uint64_t pointer : unrelocated_) {  // A program that is not position-independent.
      reach(word_at(pointer));
      repoint(file_.offset_of(pointer, file_.word()), word_at(pointer));
    }
    if (obstacle.empty() && reached_.size() != shrink.moved.size())
      obstacle = "a bundle is reached by unknown means";
  }

  std::map<std::uint64_t, std::uint64_t> words;  ///< File offset to new value.
  std::string obstacle;

 private:
  [[nodiscard]] bool inside(std::uint64_t address) const {
    return address - section_.address < section_.size;
  }

  [[nodiscard]] std::uint64_t word_at(std::uint64_t address) const {
    return file_.load(file_.read_at_address(address, file_.word()), 0, file_.word());
  }

  void reach(std::uint64_t address) {
    if (!shrink_.moved.contains(address - section_.address))
      obstacle = "a wrapper does not point at a bundle";
    reached_.insert(address);
  }

  void repoint(std::uint64_t offset, std::uint64_t address) {
    const auto found = shrink_.moved.find(address - section_.address);
    if (found != shrink_.moved.end()) words[offset] = section_.address + found->second;
  }

  /// `locate` turns a word's place in `table` into its offset in the file.
  void follow_symbol_table(const io::Source& table, bool dynamic,
                           const std::function<std::uint64_t(std::uint64_t)>& locate) {
    const Identity& id = file_.identity();
    const std::size_t size = symbol::size(id);
    io::for_each_record(
        table, 0, table.size() / size, size, [&](std::uint64_t index, std::string_view record) {
          const std::uint64_t value = symbol::kValue.get(id, record);
          const std::uint64_t home = symbol::kSection.get(id, record);
          if (home >= file_.sections().size() || &file_.sections()[home] != &section_ || !inside(value))
            return;
          const auto object = shrink_.moved.find(value - section_.address);
          if (object == shrink_.moved.end()) {
            obstacle = "a symbol points into the middle of a bundle";
            return;
          }
          if (dynamic) exported_[index] = value;
          const std::uint64_t end =
              std::next(object) == shrink_.moved.end() ? shrink_.content->size() : std::next(object)->second;
          repoint(locate(index * size + symbol::kValue.at(id)), value);
          words[locate(index * size + symbol::kSize.at(id))] =
              std::min(symbol::kSize.get(id, record), end - object->second);
        });
  }

  void follow_symbols() {
    if (const std::uint64_t count = count_symbols(file_); count != 0) {
      const std::uint64_t address = file_.find_tag(DT_SYMTAB).value_or(0);
      follow_symbol_table(*file_.memory_at(address, count * symbol::size(file_.identity())), true,
                          [&](std::uint64_t at) { return file_.offset_of(address + at, file_.word()); });
    }
    const auto table = std::ranges::find(file_.sections(), SHT_SYMTAB, &Section::type);  // ELF allows one.
    if (table == file_.sections().end()) return;
    follow_symbol_table(*io::slice(file_.source(), {table->offset, table->size}), false,
                        [&](std::uint64_t at) { return table->offset + at; });
  }

  void follow(const Relocation& entry) {
    const bool is_pointer = unrelocated_.erase(entry.address) != 0;
    if (inside(entry.address)) obstacle = "the loader writes into the device code";
    if (entry.symbol != 0 && !exported_.contains(entry.symbol)) {
      if (is_pointer) obstacle = "a wrapper points at a bundle in another file";
      return;
    }
    const std::uint64_t addend = entry.addend_address ? entry.addend : word_at(entry.address);
    if (entry.symbol != 0) {  // It follows its symbol.
      if (addend != 0 || !is_pointer) obstacle = "something other than a wrapper points at the device code";
      reach(exported_.at(entry.symbol));
      return;
    }
    if (!is_pointer) {
      if (inside(addend)) obstacle = "something other than a wrapper points at the device code";
      return;
    }
    reach(addend);
    if (entry.addend_address) repoint(file_.offset_of(*entry.addend_address, file_.word()), addend);
    repoint(file_.offset_of(entry.address, file_.word()), word_at(entry.address));
  }

  const File& file_;
  const Section& section_;
  const Shrink& shrink_;
  std::set<std::uint64_t> unrelocated_, reached_;
  std::map<std::uint64_t, std::uint64_t> exported_;
};

/// The header table after `cut` is taken out of the segment that holds the section, using a spare entry.
std::vector<Segment> split_segment(std::vector<Segment> segments, const Section& section, std::uint64_t kept,
                                   io::Range cut) {
  segments.pop_back();
  std::vector<Segment> result;
  for (Segment segment : segments) {
    if (segment.type == PT_LOAD && segment.offset <= section.offset &&
        section.offset - segment.offset < segment.file_size) {
      Segment front = segment;
      front.file_size = front.memory_size = section.offset + kept - segment.offset;
      result.push_back(front);
      const std::uint64_t skipped = section.offset + section.size - segment.offset;
      segment.offset += skipped;
      segment.address += skipped;
      segment.physical += skipped;
      segment.file_size -= skipped;
      segment.memory_size -= skipped;
      if (segment.memory_size == 0) segment = {};
    }
    if (segment.offset >= cut.end()) segment.offset -= cut.size;
    result.push_back(segment);
  }
  return result;
}

bool is_plainly_mapped(const File& file, const Section& section) {
  const auto holds = [&](const Segment& segment) {
    return segment.offset < section.offset + section.size &&
           section.offset < segment.offset + segment.file_size;
  };
  return section.type == SHT_PROGBITS && std::ranges::count_if(file.segments(), holds) == 1 &&
         file.find_offset(section.address, section.size) == section.offset;
}

}  // namespace

Shrunk shrink_section(const File& original, const Shrink& shrink) {
  const Section* old_section = original.find_section(shrink.section);
  if (old_section == nullptr || !is_plainly_mapped(original, *old_section)) {
    return {nullptr, "the section is not mapped by exactly one segment"};
  }
  if (shrink.content->size() > old_section->size)
    return {nullptr, "what is kept would be larger than before"};
  // The two halves must not share a page, so at least one unit of alignment is freed or none is.
  const std::uint64_t unit = load_alignment(original);
  const std::uint64_t freed =
      original.is_program() ? 0 : (old_section->size - shrink.content->size()) / unit * unit;

  const File file(freed == 0 ? original.source() : rewrite_with_room(original, {original.linkage()}, 1));
  const Identity& id = file.identity();
  const Section& section = *file.find_section(shrink.section);
  const References references(file, section, shrink);
  if (!references.obstacle.empty()) return {nullptr, references.obstacle};

  const io::Range cut{section.offset + section.size - freed, freed};
  const auto shifted = [&](std::uint64_t offset) { return offset >= cut.end() ? offset - cut.size : offset; };
  io::Splice body;
  body.append(file.source(), {0, section.offset});
  body.append(shrink.content);
  body.pad_to(cut.offset);
  body.append(file.source(), {cut.end(), file.source()->size() - cut.end()});
  for (const auto& [offset, value] : references.words)
    body.patch(shifted(offset), file.encode(value, file.word()));

  std::vector<Section> sections = file.sections();
  for (Section& each : sections) {
    if (each.name == shrink.section) {
      each.size = shrink.content->size();
    } else {
      each.offset = shifted(each.offset);
    }
  }
  body.patch(shifted(file.section_table_offset()), kSectionForm.encode(id, sections));
  if (freed != 0) {
    const std::uint64_t table = shifted(file.segment_table_offset());
    body.patch(table,
               kSegmentForm.encode(id, split_segment(file.segments(), section, shrink.content->size(), cut)));
    header::kSegmentTable.patch(id, body, table);
    header::kSectionTable.patch(id, body, shifted(file.section_table_offset()));
  }
  io::SourcePtr result = body.finish(file.source()->name());
  confirm_loadable(original, File(result));
  return {std::move(result), ""};
}

}  // namespace rocwheel::elf
