#pragma once

// What to do about an output that is too large.

#include "repair/input.hpp"

namespace rocwheel::repair {

/// A line for each remedy, with what it would give on top of those before it. The last is the least drastic
/// command that is expected to bring an output of this `size` under `limit`.
std::string advise_on_size(const RepairInput& input, std::uint64_t size, std::uint64_t limit);

}  // namespace rocwheel::repair
