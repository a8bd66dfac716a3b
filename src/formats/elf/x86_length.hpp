#pragma once

// The length of an x86-64 instruction follows from its encoding alone, so no list of instructions is needed,
// and one that is newer than this program is measured too.

#include <cstddef>
#include <string_view>

namespace rocwheel::elf {

/// Of the instruction that `code` starts with; 0 if that is none, or is cut short.
std::size_t measure_instruction(std::string_view code);

}  // namespace rocwheel::elf
