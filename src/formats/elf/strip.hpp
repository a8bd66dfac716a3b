#pragma once

// Stripping. What is loaded keeps its bytes and its addresses, so it does not matter what machine the file is
// for, or which tools have laid it out.

#include "formats/elf/file.hpp"

namespace rocwheel::elf {

/// Why the file cannot be stripped, as a clause; "" if it can, or has nothing to strip.
std::string find_obstacle_to_stripping(const File& file);

/// The file without its symbol table and debug data; the file itself if it has none. Other sections that are
/// not loaded stay, since a program may read them from its own file.
io::SourcePtr strip(const File& file);

/// What a debugger needs beside the stripped file: the notes and all that is not loaded.
io::SourcePtr extract_debug_file(const File& file);

}  // namespace rocwheel::elf
