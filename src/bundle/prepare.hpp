#pragma once

// The heavy work of a repair: each shipped binary, stripped and pruned, with its fingerprint.

#include "plan/planning.hpp"
#include "rocwheel/archive/cache.hpp"
#include "rocwheel/io/scratch.hpp"

namespace rocwheel::bundle {

struct Preparation {
  gpu::Choices gpus;  ///< None to keep all device code.
  bool strip = false;
  unsigned jobs = 1;
  const archive::Cache* cache = nullptr;
  /// The name seeds of an earlier repair. Each is kept as long as its file does not change again.
  std::map<scan::NodeId, std::string> earlier_seeds = {};
};

plan::Prepared prepare(const scan::Graph& graph, const Preparation& settings);

/// One file, without its fingerprint.
plan::PreparedFile prepare_file(const scan::Binary& binary, const Preparation& settings, io::Spool& spool);

}  // namespace rocwheel::bundle
