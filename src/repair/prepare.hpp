#pragma once

// The heavy work of a repair: each shipped binary, stripped, shaken and pruned, with its fingerprint.

#include "repair/plan/plan.hpp"
#include "repair/stripping.hpp"
#include "shake/shake.hpp"

namespace rocwheel::repair {

struct Preparation {
  gpu::Choices gpus;  ///< None to keep all device code.
  bool strip = false;
  unsigned jobs = 1;
  const archive::Cache* cache = nullptr;
  /// The name seeds of an earlier repair. Each is kept as long as its file does not change again.
  std::map<scan::NodeId, std::string> earlier_seeds = {};
  shake::Cuts cuts = {};        ///< A file that has one is stripped too.
  DebugFiles* debug = nullptr;  ///< Null to keep nothing of what is stripped.
};

plan::Prepared prepare(const scan::Graph& graph, const Preparation& settings);

/// As `prepare`, once for each of `choices`, which take the place of `settings.gpus`. Each library is
/// stripped and unpacked once for all of them. A file that no choice changes has the same `content` in every
/// result.
std::vector<plan::Prepared> prepare_each(const scan::Graph& graph, const Preparation& settings,
                                         const std::vector<gpu::Choices>& choices);

}  // namespace rocwheel::repair
