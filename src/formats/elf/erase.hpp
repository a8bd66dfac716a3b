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
  /// Dynamic symbols that become weak and undefined: nothing binds to them, and nothing needs to define them.
  std::vector<std::uint64_t> removed_exports, unused_imports;

  [[nodiscard]] bool is_empty() const {
    return code.empty() && data.empty() && returns.empty() && removed_exports.empty() &&
           unused_imports.empty();
  }
};

io::SourcePtr erase(const File& file, const Erasure& erasure);

}  // namespace rocwheel::elf
