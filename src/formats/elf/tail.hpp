#pragma once

// The tail is the one segment that an edit appends:
//
//   file | padding | program headers? | notes? | dynamic section? | interpreter? | strings? | marker |
//   overlay?
//
// The header table has to grow to describe the tail, and has no room where it is, so it moves into the
// tail too. The string table is a copy of the old one with new strings after it, so every old index
// stays right. The marker lets a later edit replace the tail, and so repeated edits do not pile up.
//
// Before Linux 5.18 the kernel tells a program that its headers are at e_phoff plus the first segment's
// distance from address to offset. So a tail with a program's table must be as far into the file as it is
// into memory, which takes as much padding as there is .bss. Where that is much, the table grows where it
// is instead; see header_room.hpp.
//
// A payload that was appended to the file, its overlay, is found either by its offset or from the file's
// last bytes. To serve both, it stays where it is and is repeated after the tail.

#include <optional>
#include <string>
#include <vector>

#include "formats/elf/file.hpp"
#include "io/splice.hpp"

namespace rocwheel::elf {

/// The tail of an earlier edit, if nothing was added to the file since.
struct OldTail {
  std::size_t segment = 0;         ///< Its index in the header table.
  io::Range range;                 ///< In the file.
  std::uint64_t padding = 0;       ///< The zeros before it.
  std::uint64_t kept_strings = 0;  ///< How much of the string table was the linker's.

  [[nodiscard]] bool holds(std::uint64_t offset) const { return offset >= range.offset; }
};

std::optional<OldTail> find_old_tail(const File& file);

/// What goes into a new tail.
struct TailContent {
  std::vector<Segment> segments;      ///< Without the tail's own.
  std::vector<DynamicEntry> dynamic;  ///< Empty to leave the section where it is.
  std::optional<std::string> interpreter;
  io::SourcePtr strings;  ///< Null to leave the table where it is.
  std::uint64_t kept_strings = 0;
  std::uint64_t page_size = 0;
  io::Range replaced;  ///< The old tail, if there is one.
};

/// Appends the tail to `body`, and patches the ELF header and section headers to match. Returns the
/// address of the string table.
std::uint64_t append_tail(const File& file, TailContent content, io::Splice& body);

/// The largest page size of the kernels that run on this machine type.
std::uint64_t page_size_of(const Identity& id);

/// The alignment that keeps every loadable segment of the file valid on all of them.
std::uint64_t load_alignment(const File& file);

void set_tag(std::vector<DynamicEntry>& entries, std::uint64_t tag, std::uint64_t value);
void patch_section(const File& file, std::size_t index, const Section& section, io::Splice& body);

}  // namespace rocwheel::elf
