#pragma once

// The checks that need a GPU of some kind. Each call is for one GPU, or for all of the machine's real ones.

#include "clean_room.hpp"

namespace rocwheel::verify {

/// The device check on a virtual GPU, and the launch check on an emulated one.
Check check_simulated_gpu(const Subject& subject, const CleanRoom& room, const Gpu& gpu);

/// For a job that needs no GPU. A package may refuse to be imported without one, and then gets a virtual one.
ProbeRun run_with_gpu_if_demanded(const Subject& subject, const Room& room, const Pairs<Job>& job);

/// The launch check.
Check check_real_gpus(const Subject& subject, const Room& room);

/// The run check, for the options' code and for their program.
Check check_run(const Subject& subject, const CleanRoom& room, const Gpu& gpu);
Check check_program(const Subject& subject, const CleanRoom& room, const Gpu& gpu);

}  // namespace rocwheel::verify
