#pragma once

// The last stages: outputs are written under hidden names, verified, and committed together.

#include "rocwheel/io/scratch.hpp"
#include "variant.hpp"

namespace rocwheel::pipeline {

struct Output {
  std::shared_ptr<const Variant> variant;
  report::Repair summary;  ///< Its `output` is where this goes.
  /// Nothing for a copy of the input.
  std::optional<archive::Contents> contents = {};
  std::unique_ptr<io::StagedOutput> staged = {};
};

using Outputs = std::vector<Output>;

Output make_output(std::shared_ptr<const Variant> variant, const std::string& folder,
                   archive::Contents contents);
/// `reason` says why there was nothing to change.
Output make_copy(std::shared_ptr<const Variant> variant, const std::string& folder,
                 const std::string& reason);

/// Refuses an output that would take the place of an input, of one of `earlier`, or of somebody's folder.
void check_destination(const Output& output, const std::vector<report::Repair>& earlier);
/// Refuses two of `outputs` that have one destination.
void check_distinct(const Outputs& outputs);
/// Warns of wheels of different policies that an installer cannot tell apart.
void warn_of_rivals(const Outputs& outputs);
/// Warns if the destination has an output that was made for other GPUs.
void warn_of_replacing(const Output& output);

/// For a dry run: sets the size, and throws if that is too large.
void rehearse(Output& output);
void write(Output& output, const archive::Cache* cache, const api::Diagnostics& diagnostics);
/// Reads the written output back. Throws if it is too large, or if a check fails. A main wheel is checked
/// with its companions, which are among `outputs`.
void verify(Output& output, const Outputs& outputs);
/// Once each output's size is known.
void add_downloads(Outputs& outputs);
void commit(Outputs& outputs);

}  // namespace rocwheel::pipeline
