#pragma once

// The plan stage: each output in full, with its metadata, and nothing written yet.

#include "sets.hpp"
#include "split/placement.hpp"

namespace rocwheel::pipeline {

struct Output {
  const Subject* subject;
  report::Repair summary;  ///< Its `output` is where this goes.
  /// Nothing for a copy of the input.
  std::optional<archive::Contents> contents = {};
  std::optional<archive::Wheel> wheel = {};
  bundle::Manifest::Set set = {};  ///< For a main wheel.

  [[nodiscard]] archive::Kind kind() const {
    const std::string& form = subject->options.archive;
    if (form.empty() && summary.role != report::Role::selector) return subject->artifact().kind;
    return form == "zip" ? archive::Kind::zip : archive::Kind::tar;
  }
};

using Outputs = std::vector<Output>;

/// The main wheels, each with its own parts, and then the runtime and device wheels. Logs the plans'
/// warnings.
Outputs plan_outputs(const Subjects& set, const split::PreparedSet& prepared,
                     const split::SetPlacement& placement);

Output plan_copy(const Subject& subject);

}  // namespace rocwheel::pipeline
