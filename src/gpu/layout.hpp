#pragma once

#include <string>
#include <vector>

#include "rocwheel/gpu/bundles.hpp"

namespace rocwheel::gpu {

/// A plain bundle with only the entries that stay: its table, then stretches of the old bundle with zeros
/// between them.
struct Layout {
  struct Stretch {
    io::Range from;
    std::uint64_t to = 0;
  };

  std::string table;
  /// In ascending order in both bundles, so that one pass over the old one makes the new.
  std::vector<Stretch> stretches;
  std::uint64_t size = 0;
};

bool drops_from(const Bundle& bundle, const Choices& choices);
Layout lay_out(const Bundle& bundle, const Choices& choices);

}  // namespace rocwheel::gpu
