#pragma once

#include <map>
#include <string>

#include "formats/elf/file.hpp"

namespace rocwheel::elf {

/// Shorter content for a read-only section that holds a series of objects.
struct Shrink {
  std::string section;
  io::SourcePtr content;
  /// The old and new offset in the section of each object.
  std::map<std::uint64_t, std::uint64_t> moved;
  /// The addresses of the words that point at objects.
  std::vector<std::uint64_t> pointers;
};

struct Shrunk {
  io::SourcePtr result;  ///< Null if the edit could not be proved safe.
  std::string obstacle;
};

/// Puts the new content at the start of the section, points every pointer, relocation and symbol at its
/// object's new place, and cuts the freed pages out of the file by splitting their segment in two. All
/// other addresses stay. A program's freed pages are zeroed instead, since old kernels need its header
/// table at a fixed distance from the start.
///
/// It is safe only if each object is reached through `pointers` and nothing else refers to the section.
Shrunk shrink_section(const File& original, const Shrink& shrink);

}  // namespace rocwheel::elf
