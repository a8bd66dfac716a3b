#pragma once

// Room for a program's header table to grow where it is. Linkers put the interpreter's path and the notes
// right behind the table. Only the table refers to them, so they can move to the tail.

#include <string>
#include <vector>

#include "formats/elf/file.hpp"

namespace rocwheel::elf {

bool is_note(const Segment& segment);
bool overlaps(const Segment& segment, io::Range bytes);

/// The bytes that the table would newly take if it had `entries` entries.
io::Range growth_of_table(const File& file, std::size_t entries);

/// Whether `growth` is in the first segment, and holds only padding and what can move.
bool can_grow_table(const File& file, io::Range growth);

/// Notes on their way into the tail.
class MovedNotes {
 public:
  /// Takes every note segment that touches one of `vacated`.
  MovedNotes(const File& file, const std::vector<io::Range>& vacated);

  /// A multiple of 8 bytes, to be put on a multiple of 8.
  [[nodiscard]] const std::string& bytes() const { return bytes_; }
  /// Where in `bytes` a range of the file now is; nothing if it has not moved.
  [[nodiscard]] std::optional<io::Range> find(io::Range old) const;

 private:
  std::string bytes_;
  std::vector<std::pair<io::Range, std::uint64_t>> moves_;
};

}  // namespace rocwheel::elf
