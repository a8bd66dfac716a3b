#pragma once

// Outputs are written under hidden names, and later committed together.

#include "repair/outputs.hpp"

namespace rocwheel::repair {

/// Refuses an output that would take the place of another, of an input, of one of `earlier`, or of somebody's
/// folder. Warns of wheels of different policies that an installer cannot tell apart.
void check_destinations(const PlannedOutputs& outputs, const std::vector<api::Output>& earlier);
/// Warns if the destination has an output that was made for other GPUs.
void warn_of_replacing(const PlannedOutput& output);

/// For a dry run. It refuses what `check_size` would.
std::uint64_t measure_size(const PlannedOutput& output);
/// Refuses an output that is over the policy's limit.
void check_size(const PlannedOutput& output, const archive::Artifact& written);
void warn_of_ratio(const archive::Artifact& written, const RepairInput& input);

struct WrittenOutput {
  const PlannedOutput& output;
  std::unique_ptr<io::StagedOutput> staged;
  archive::Ledger ledger = {};
};
using WrittenOutputs = std::vector<WrittenOutput>;

WrittenOutputs write(const PlannedOutputs& outputs, const archive::Cache* cache,
                     const api::Diagnostics& diagnostics);
archive::Artifact open_written(const WrittenOutput& written);
void commit(const WrittenOutputs& written);

}  // namespace rocwheel::repair
