#pragma once

// Room for the header table to grow where linkers put it, right behind the ELF header. Other tools cannot
// cope with it anywhere else. What follows it there is the interpreter's path, notes and the loader's tables.
// Only the header table and the dynamic section refer to those, so they can move to the tail.

#include <optional>
#include <vector>

#include "formats/elf/file.hpp"

namespace rocwheel::elf {

/// The section that starts a tail, and one that only marks bytes as taken.
inline constexpr std::string_view kTailSection = ".rocwheel", kFillerSection = ".rocwheel.gap";

bool is_note(const Segment& segment);
/// Whether the entry's value is the address of a table that may move.
bool locates_movable_table(const DynamicEntry& entry);

/// What has to move for `vacated` to be free, as ranges in the order of the file; nothing if something there
/// cannot. The dynamic section, its strings and the interpreter's path are left out, since they are made
/// anew.
std::optional<std::vector<io::Range>> list_occupants(const File& file, io::Range vacated);

struct HeaderRoom {
  io::Range range;
  std::uint64_t address = 0;
  std::vector<io::Range> occupants;
  std::uint64_t free_end = 0;  ///< Where the first thing that stays begins.
};

/// Room of `size` bytes, if it can be made.
std::optional<HeaderRoom> find_header_room(const File& file, std::uint64_t size);

}  // namespace rocwheel::elf
