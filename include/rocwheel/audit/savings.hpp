#pragma once

// What --shake saves. Sizes are in bytes as installed, for the chosen GPUs.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "rocwheel/io/text.hpp"

namespace rocwheel::audit {

struct Saving {
  std::string library;
  bool dropped = false;
  std::uint64_t host_size = 0;    ///< Blanked; for a dropped library, all but its device code.
  std::uint64_t device_size = 0;  ///< Of the bundles that go.
  std::uint64_t data_size = 0;    ///< Of the data files that go.
  std::uint64_t removed_exports = 0;
  std::uint64_t undecoded_functions = 0;  ///< Live ones, for which all that their bytes could name was kept.
  std::string stays_whole = {}, keeps_exports = {};  ///< Why, if so.

  [[nodiscard]] std::uint64_t total() const { return host_size + device_size + data_size; }
};

/// What a repair with --shake would do.
struct ShakingEstimate {
  std::vector<Saving> savings = {};
  std::optional<std::uint64_t> size = {};  ///< Of the output.
  /// From a root to the library or symbol that was asked about. Empty if that is not live.
  Strings chain = {};
};

}  // namespace rocwheel::audit
