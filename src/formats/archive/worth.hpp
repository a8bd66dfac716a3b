#pragma once

// Today's ROCm libraries are mostly zstd already. Deflate is at its slowest on such bytes and gains about
// 1 % on them, so a chunk is cut into the runs that are worth deflating and the runs that are stored.

#include <string_view>
#include <vector>

namespace rocwheel::archive {

struct Run {
  std::string_view bytes;
  bool worth_deflating = true;
};

/// Everything besides the content that decides the runs.
inline constexpr std::string_view kRunSettings = "runs 2";

/// At least one run. It looks at a sample, and takes a few hundredths of the time that deflate would.
std::vector<Run> split_by_worth(std::string_view plain);

}  // namespace rocwheel::archive
