#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

namespace rocwheel::gpu {

/// Calls `work(i, memory)` for each i, on up to `jobs` threads, with `needs[i]` bytes of one arena. The
/// arena has `budget` bytes, or as many as the largest need. A thread takes the largest task for which
/// there is room, so small tasks run beside a large one, and the last to finish are short. After a failure
/// no more are started. Each need must be a multiple of the alignment that the work wants.
void run_in_arena(const std::vector<std::size_t>& needs, std::size_t budget, unsigned jobs,
                  const std::function<void(std::size_t, std::span<char>)>& work);

}  // namespace rocwheel::gpu
