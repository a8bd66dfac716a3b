#pragma once

// The section table, and the sections that nothing loads. The loader ignores both, but strip, objcopy and
// patchelf go by nothing else, and expect what a linker writes: loaded sections first, and a table that lists
// them in the order of the file. Symbols name their section by number, so a new order reaches them too.

#include <vector>

#include "formats/elf/file.hpp"
#include "io/splice.hpp"

namespace rocwheel::elf {

bool is_loaded(const Section& section);
/// Empty for a section such as .bss.
io::Range bytes_of(const Section& section);
inline io::Range bytes_of(const Segment& segment) { return {segment.offset, segment.file_size}; }
bool overlap(io::Range one, io::Range other);
bool encloses(io::Range outer, io::Range inner);

io::Range segment_table_of(const File& file);
/// The number of the section that holds the sections' names.
std::size_t find_section_names(const File& file);

/// Whether the file has a section table that can be written anew: no two sections share bytes, the names have
/// a section to themselves, and the dynamic symbols are where the loader finds them.
bool has_sound_sections(const File& file);

/// What the headers describe below `limit`.
struct Described {
  Described(const File& file, std::uint64_t limit);

  std::vector<io::Range> ranges, loaded_ranges;  ///< In the order of the file. None is empty.
  std::uint64_t end = 0, loaded_end = 0;
};

/// A new section table for a file that has sound sections.
class SectionTable {
 public:
  /// `sections` are the file's own, by their old numbers and at their new places, and then any new ones.
  /// `order` has the numbers of those that stay, and starts with 0.
  SectionTable(const File& file, std::vector<Section> sections, std::vector<std::size_t> order);

  /// `source`, which is laid out as the file is, with each symbol following its section.
  [[nodiscard]] io::SourcePtr renumber_symbols(io::SourcePtr source) const;

  /// Appends the sections `carried` from their old places in `source`, then the table, and points the ELF
  /// header at it. The section of the names must be among them, and is made anew.
  void append(const io::SourcePtr& source, const std::vector<std::size_t>& carried, io::Splice& body) const;

 private:
  [[nodiscard]] std::string name_of(std::size_t number) const;

  const File& file_;
  std::vector<Section> sections_;
  std::vector<std::size_t> order_;
  std::vector<std::uint64_t> new_numbers_;  ///< 0 for a section that goes.
};

}  // namespace rocwheel::elf
