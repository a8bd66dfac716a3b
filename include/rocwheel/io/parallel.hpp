#pragma once

#include <cstddef>
#include <functional>
#include <string>

namespace rocwheel::io {

/// The cores that this process may really use: its affinity mask, less a container's CPU quota.
/// `root` is where /proc and /sys are found.
unsigned available_cores(const std::string& root = "");

/// Calls `work(i)` for each i below `count`, starting them in order on up to `jobs` threads. After a
/// failure no more are started, and the failure with the lowest i is thrown.
void parallel_for(std::size_t count, unsigned jobs, const std::function<void(std::size_t)>& work);

}  // namespace rocwheel::io
