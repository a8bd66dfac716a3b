#pragma once

// How large a wheel would be once it is repaired, from samples.

#include <mutex>

#include "formats/gpu/prune.hpp"
#include "scan/scanner.hpp"

namespace rocwheel::audit {

using DeflatedSizes = std::map<std::string, std::uint64_t>;

/// Each file is sampled once, however many estimates it is part of.
class Estimator {
 public:
  struct Size {
    std::uint64_t total = 0;
    std::uint64_t largest_file = 0;  ///< Among those that a repair adds or edits.
  };

  /// With `packs`, a folder is taken to become an archive.
  Estimator(const archive::Artifact& artifact, unsigned jobs, bool packs = false)
      : artifact_(artifact), jobs_(jobs), is_packed_(packs || artifact.is_archive()) {}

  /// What files have taken in an output for `gpus`, by the names of their sources. These need no sample.
  void learn(const DeflatedSizes& sizes, const gpu::Choices& gpus, bool are_stripped);

  /// `changed` has the binaries that are stripped, shaken or pruned already.
  Size estimate(const scan::Graph& graph, const gpu::Choices& gpus, bool strips = false,
                const std::map<scan::NodeId, io::SourcePtr>& changed = {});

 private:
  /// A binary with device code. Its samples serve for any choice of GPUs.
  struct Prunable {
    std::shared_ptr<const scan::Binary> binary;
    std::optional<std::uint64_t> host_code = {};
    std::vector<gpu::BundleSample> bundles = {};
    std::mutex mutex = {};

    /// What it takes in a wheel, once it is pruned.
    std::uint64_t estimate(const gpu::Choices& gpus);
  };
  struct File {
    io::SourcePtr content;
    Prunable* to_prune = nullptr;
    std::uint64_t strippable = 0;  ///< What its symbol table and debug data take, if they are to go.
  };
  struct Sample {
    std::uint64_t size = 0;
    bool is_stripped = false;
  };
  [[nodiscard]] std::uint64_t estimate_strippable(const scan::Binary& binary) const;
  [[nodiscard]] Sample sample(const File& file, const gpu::Choices& gpus) const;
  static std::string key_of(const File& file, const gpu::Choices& gpus);

  const archive::Artifact& artifact_;
  unsigned jobs_;
  bool is_packed_;
  std::map<std::string, Sample> known_;
  std::map<const scan::Binary*, Prunable> prunable_;
};

/// By policy. There is no size if a library is not on this machine.
using Estimates = std::vector<std::pair<std::string, std::optional<std::uint64_t>>>;

/// For `chosen`, and for each built-in policy that allows the artifact, as pruned by `list`.
Estimates estimate_sizes(const archive::Artifact& artifact, scan::Scanner& scanner,
                         const policy::Policy& chosen, const api::Inputs& inputs, const gpu::GpuList& list);

/// Of an archive of these members if `is_packed`, and else of a folder.
std::uint64_t estimate_size(const std::vector<archive::Member>& members, bool is_packed, unsigned jobs);

}  // namespace rocwheel::audit
