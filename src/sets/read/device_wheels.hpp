#pragma once

// AMD's wheel splitter leaves a host wheel's kernels in device wheels that it requires under extras.

#include "formats/archive/artifact.hpp"

namespace rocwheel::sets {

/// Those that lie beside the wheel. None for any other artifact.
std::vector<archive::Artifact> open_device_wheels(const archive::Artifact& host, const io::Limits& limits);

}  // namespace rocwheel::sets
