#pragma once

// Each shipped binary's content after stripping and pruning, and before its names are edited.

#include <map>
#include <memory>
#include <string>

#include "rocwheel/io/scratch.hpp"
#include "rocwheel/scan/graph.hpp"

namespace rocwheel::bundle {

class Contents {
 public:
  Contents(const scan::Graph& graph, gpu::Choices gpus, bool strip, unsigned jobs)
      : graph_(graph), gpus_(std::move(gpus)), strip_(strip), jobs_(jobs) {}

  /// Made on first use.
  const io::SourcePtr& of(scan::NodeId id);
  /// Of what is really there.
  const std::string& fingerprint(scan::NodeId id);
  /// What its name is derived from: the fingerprint, or the one that an earlier repair used.
  const std::string& name_seed(scan::NodeId id);
  /// Keeps the name that an earlier repair derived, as long as the content does not change again.
  void recall_fingerprint(scan::NodeId id, const std::string& fingerprint);

 private:
  const scan::Graph& graph_;
  gpu::Choices gpus_;
  bool strip_;
  unsigned jobs_;
  io::Spool spool_;
  std::map<scan::NodeId, io::SourcePtr> contents_;
  std::map<scan::NodeId, std::string> fingerprints_, recalled_;
};

}  // namespace rocwheel::bundle
