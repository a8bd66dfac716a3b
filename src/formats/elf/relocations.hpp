#pragma once

#include <functional>
#include <optional>

#include "formats/elf/file.hpp"

namespace rocwheel::elf {

struct Relocation {
  std::uint64_t address = 0;  ///< Of the word that the loader writes.
  std::uint64_t symbol = 0;
  std::uint64_t addend = 0;
  /// Where the addend lies in memory. None for REL and RELR, whose addend is the word itself.
  std::optional<std::uint64_t> addend_address = {};
  std::optional<std::uint64_t> type = {};  ///< None for RELR, whose entries are all relative.
};

/// Visits the dynamic relocations: RELA, REL, the PLT's and the packed RELR.
void for_each_relocation(const File& file, const std::function<void(const Relocation&)>& visit);

}  // namespace rocwheel::elf
