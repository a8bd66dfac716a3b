#pragma once

// What to do about an output that is too large.

#include "repair/outputs.hpp"

namespace rocwheel::repair {

/// A line for each remedy, with what it would give on top of those before it. The last is the least drastic
/// command that is expected to bring the output under `limit`.
std::string advise_on_size(const PlannedOutput& output, const archive::Artifact& written,
                           std::uint64_t limit);

}  // namespace rocwheel::repair
