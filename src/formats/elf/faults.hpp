#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "formats/elf/file.hpp"

namespace rocwheel::elf {

/// A reason for which the kernel or glibc's loader refuses a file that can be read.
struct LoadFault {
  enum class Kind : std::uint8_t {
    misaligned_segment,  ///< Its offset and its address disagree within a page.
    oversized_segment,   ///< A program's segment has more bytes in the file than in memory.
    other_system,        ///< A library's header says that it is for another operating system.
    unknown_version,     ///< A library has a version of ELF, or of its version needs, other than 1.
  };
  Kind kind;
  std::string detail;  ///< A clause with the offending values, for a message that names the file.
};

/// None for a file that holds debug information alone, since nothing loads it.
std::vector<LoadFault> find_load_faults(const File& file);

/// Fails if the loader would refuse `changed`, or find other tables in it, for a reason that `original` did
/// not give it.
void confirm_loadable(const File& original, const File& changed);

}  // namespace rocwheel::elf
