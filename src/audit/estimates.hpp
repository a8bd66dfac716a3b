#pragma once

// How large a wheel would be once it is repaired, from samples.

#include "scan/scanner.hpp"

namespace rocwheel::audit {

/// Each file is sampled once, however many estimates it is part of.
class Estimator {
 public:
  struct Size {
    std::uint64_t total = 0;
    std::uint64_t largest_file = 0;  ///< Among those that a repair adds or edits.
    std::uint64_t largest_stripped_file = 0;
  };

  /// With `packs`, a folder is taken to become an archive.
  Estimator(const archive::Artifact& artifact, unsigned jobs, bool packs = false)
      : artifact_(artifact), jobs_(jobs), is_packed_(packs || artifact.is_archive()) {}

  /// `changed` has the binaries that are stripped, shaken or pruned already.
  Size estimate(const scan::Graph& graph, const gpu::Choices& gpus,
                const std::map<scan::NodeId, io::SourcePtr>& changed = {});
  /// What the shipped binaries' symbol tables and debug data take of that.
  [[nodiscard]] std::uint64_t estimate_strippable(const scan::Graph& graph) const;

 private:
  struct File {
    io::SourcePtr content;
    const scan::Binary* to_prune = nullptr;
    const scan::Binary* binary = nullptr;
  };
  [[nodiscard]] std::uint64_t estimate_strippable(const scan::Binary& binary) const;
  static std::string key_of(const File& file, const gpu::Choices& gpus);
  [[nodiscard]] std::uint64_t size_of(const File& file, const gpu::Choices& gpus) const;

  const archive::Artifact& artifact_;
  unsigned jobs_;
  bool is_packed_;
  std::map<std::string, std::uint64_t> known_;
};

/// By policy. There is no size if a library is not on this machine.
using Estimates = std::vector<std::pair<std::string, std::optional<std::uint64_t>>>;

/// For `chosen`, and for each built-in policy that allows the artifact, as pruned by `list`.
Estimates estimate_sizes(const archive::Artifact& artifact, scan::Scanner& scanner,
                         const policy::Policy& chosen, const api::Inputs& inputs, const gpu::GpuList& list);

/// Of an archive of these members if `is_packed`, and else of a folder.
std::uint64_t estimate_size(const std::vector<archive::Member>& members, bool is_packed, unsigned jobs);

/// Of the output for this graph. `changed` has the binaries that are stripped, shaken or pruned already.
std::uint64_t estimate_size(const archive::Artifact& artifact, const scan::Graph& graph,
                            const gpu::Choices& gpus, const std::map<scan::NodeId, io::SourcePtr>& changed,
                            unsigned jobs);

}  // namespace rocwheel::audit
