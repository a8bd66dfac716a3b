#pragma once

// What the outputs would replace, or be confused with.

#include "outputs.hpp"

namespace rocwheel::pipeline {

/// Refuses an output that would take the place of another, of an input, of one of `earlier`, or of somebody's
/// folder. Warns of wheels of different policies that an installer cannot tell apart.
void check_destinations(const Outputs& outputs, const std::vector<report::Repair>& earlier);

/// Warns if the destination has an output that was made for other GPUs.
void warn_of_replacing(const Output& output);

}  // namespace rocwheel::pipeline
