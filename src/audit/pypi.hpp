#pragma once

// PyPI takes a wheel for a zip bomb if it unpacks to over 64 MiB, and to over 50 times its size.

#include "rocwheel/archive/artifact.hpp"
#include "rocwheel/io/path.hpp"

namespace rocwheel::audit {

/// Why PyPI would refuse the wheel for that; "" if it would not.
inline std::string explain_refused_ratio(const archive::Artifact& wheel) {
  constexpr std::uint64_t kAlwaysTaken = 64 * io::kMiB, kHighestRatio = 50;
  std::uint64_t unpacked = 0;
  for (const archive::Member& member : wheel.members) unpacked += member.content->size();
  if (!wheel.wheel || unpacked <= kAlwaysTaken || unpacked <= kHighestRatio * wheel.stored_size) return "";
  return fmt::format("PyPI refuses a wheel that unpacks to over 50 times its size, as {} does",
                     io::printable(io::file_name(wheel.path)));
}

}  // namespace rocwheel::audit
