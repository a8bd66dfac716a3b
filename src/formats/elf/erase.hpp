#pragma once

// Takes dead code out of an x86-64 library. Nothing moves, so the file is no smaller, but what is erased
// compresses to nothing.

#include <vector>

#include "formats/elf/file.hpp"

namespace rocwheel::elf {

/// All places are addresses, which stay the same when a file is stripped or pruned.
struct Erasure {
  std::vector<io::Range> code;         ///< Filled with breakpoints.
  std::vector<io::Range> data;         ///< Filled with zeros.
  std::vector<std::uint64_t> returns;  ///< Functions that now return at once.
  std::vector<std::uint64_t>
      removed_exports;                        ///< Dynamic symbols that now say that they are gone, and abort.
  std::vector<std::uint64_t> unused_imports;  ///< Dynamic symbols that need no definition any more.

  [[nodiscard]] bool is_empty() const {
    return code.empty() && data.empty() && returns.empty() && removed_exports.empty() &&
           unused_imports.empty();
  }
};

/// What a removed export prints: `before`, its name and `between`, then its name again and a line feed.
struct Farewell {
  std::string before, between;
};

io::SourcePtr erase(const File& original, const Erasure& erasure, const Farewell& farewell);

}  // namespace rocwheel::elf
