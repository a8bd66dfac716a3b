#pragma once

// The subjects that are repaired together, and the prepare stage.

#include <deque>

#include "bundle/stripping.hpp"
#include "split/set.hpp"
#include "subject.hpp"

namespace rocwheel::pipeline {

/// Under --split, the subjects that share a runtime wheel. Any other subject is a set by itself.
using Subjects = std::vector<const Subject*>;

/// Subjects share a runtime wheel if they have one policy and one platform, and are of one project unless the
/// request names the runtime.
std::vector<Subjects> form_sets(const std::deque<Subject>& subjects);

/// The result refers to the subjects. What is stripped goes to `debug`, unless that is null.
split::PreparedSet prepare(const Subjects& set, const archive::Cache* cache, bundle::DebugFiles* debug,
                           const api::Diagnostics& diagnostics);

}  // namespace rocwheel::pipeline
