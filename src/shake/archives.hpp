#pragma once

// The kpack archives of shaken libraries. Several libraries share one, so it is trimmed for all at once.

#include "shake/shake.hpp"

namespace rocwheel::shake {

/// Takes from the vendored archives in `graphs` the entries that no shipped binary registers.
void trim_archives(std::vector<scan::Graph>& graphs, const Cuts& cuts);

}  // namespace rocwheel::shake
