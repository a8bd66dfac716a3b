#pragma once

// The tail is the one segment that an edit adds. It lies where a linker would put another segment:
//
//   what is loaded | tail | what is not loaded | section table
//
//   tail: program headers? | marker | notes and tables? | dynamic section? | interpreter? | strings?
//
// The header table has to grow to describe the tail, and what is in its way moves; see header_room.hpp. The
// string table is a copy of the old one with new strings after it, so every old index stays right. The marker
// lets a later edit replace the tail, and so repeated edits do not pile up. It is a section too, since strip
// misplaces a segment that has none, and patchelf may take the others away.
//
// If code follows the header table closely, it is the table that moves into the tail. Before Linux 5.18 the
// kernel tells a program that its headers are at e_phoff plus the first segment's distance from address to
// offset. So a tail with a program's table must be as far into the file as it is into memory, which takes as
// much padding as there is .bss.
//
// A payload that was appended to the file, its overlay, is found either by its offset or from the file's
// last bytes. To serve both, the tail then follows the whole file, and the overlay is repeated at the end.

#include <optional>
#include <string>
#include <vector>

#include "formats/elf/file.hpp"
#include "io/splice.hpp"

namespace rocwheel::elf {

/// The tail of an earlier edit, if nothing that is loaded was added to the file since.
struct OldTail {
  std::size_t segment = 0;           ///< Its index in the header table.
  io::Range range;                   ///< In the file.
  std::uint64_t padding = 0;         ///< The zeros that were put before it.
  std::uint64_t kept_strings = 0;    ///< How much of the string table was the linker's.
  std::vector<io::Range> occupants;  ///< Its notes and tables.
};

std::optional<OldTail> find_old_tail(const File& file);

/// What a file is to have, whether that stays where it is or goes into the tail.
struct TailContent {
  std::vector<Segment> segments;  ///< Without the tail's own.
  std::vector<Section> sections;  ///< By their present numbers, at their present places.
  std::vector<DynamicEntry> dynamic;
  std::optional<io::Range> dynamic_room;  ///< Where the section is, if the entries fit there.
  std::optional<std::string> interpreter;
  io::SourcePtr strings;  ///< Null if there is no dynamic section.
  std::uint64_t kept_strings = 0;
  std::uint64_t page_size = 0;
  std::optional<OldTail> replaced;
};

/// `patched` is the file with the changes that need no room.
io::SourcePtr add_tail(const File& file, const io::SourcePtr& patched, TailContent content);

/// The largest page size of the kernels that run on this machine type.
std::uint64_t page_size_of(const Identity& id);

/// The alignment that keeps every loadable segment of the file valid on all of them.
std::uint64_t load_alignment(const File& file);

void set_tag(std::vector<DynamicEntry>& entries, std::uint64_t tag, std::uint64_t value);
/// Writes the entries, and DT_NULL after them, over `room`.
void patch_dynamic(const File& file, const std::vector<DynamicEntry>& entries, io::Range room,
                   io::Splice& body);
/// Writes those of `sections` that differ from the file's own over them.
void patch_sections(const File& file, const std::vector<Section>& sections, io::Splice& body);

}  // namespace rocwheel::elf
