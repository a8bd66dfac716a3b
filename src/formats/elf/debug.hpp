#pragma once

// What an ELF file holds for a debugger.

#include "formats/elf/file.hpp"

namespace rocwheel::elf {

/// In hexadecimal; "" if it has none.
std::string read_build_id(const File& file);

/// Whether `strip` would find a symbol table or debug data in it.
bool has_debug_data(const File& file);

/// The file with its DWARF sections empty; the file itself if it has none, or if they lie among what is
/// loaded. All else stays, the symbol table and the sections' numbers included, since a GPU's loader reads
/// those.
io::SourcePtr without_dwarf(const File& file);

}  // namespace rocwheel::elf
