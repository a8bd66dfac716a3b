#pragma once

// A binary's machine, as platform tags spell it.

#include "rocwheel/elf/file.hpp"

namespace rocwheel::scan {

std::string architecture_of(const elf::Identity& id);
std::string architecture_of_pe(std::uint16_t machine);

/// From the first header alone; "" if that is not a program's or a library's.
std::string architecture_by_header(const io::Source& file);

}  // namespace rocwheel::scan
