#pragma once

// The last stages: outputs are written under hidden names, verified, and committed together.

#include "outputs.hpp"
#include "rocwheel/io/scratch.hpp"

namespace rocwheel::pipeline {

using Summaries = std::vector<report::Repair>;

struct WrittenOutput {
  const Output& output;
  std::unique_ptr<io::StagedOutput> staged;
  archive::Ledger ledger = {};
};

using WrittenOutputs = std::vector<WrittenOutput>;

/// For a dry run, in place of the stages below. Throws if an output is too large.
Summaries measure_sizes(const Outputs& outputs);

WrittenOutputs write(const Outputs& outputs, const archive::Cache* cache,
                     const api::Diagnostics& diagnostics);

/// Reads each output back. Throws if one is too large, or if a check fails. A main wheel is checked with the
/// other wheels of its set.
Summaries verify(const WrittenOutputs& written);

void commit(const WrittenOutputs& written);

}  // namespace rocwheel::pipeline
