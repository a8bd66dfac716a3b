#pragma once

// Which GPUs to try an artifact on.

#include "checks.hpp"

namespace rocwheel::verify {

/// A GPU that the user asked for, else one that all of the artifact has code for, else one that all releases
/// know.
gpu::Target choose_compile_target(const Subject& subject);

/// One for each item of --gfx, or else one of each family that the artifact's own code is built for.
gpu::Targets choose_virtual_gpus(const Subject& subject);

}  // namespace rocwheel::verify
