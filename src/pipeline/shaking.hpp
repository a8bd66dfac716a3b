#pragma once

// The reach stage, and the estimate of it that an audit makes.

#include "sets.hpp"

namespace rocwheel::pipeline {

/// The subjects of a set without what none of them can reach. They are kept in `store`. A set that is not to
/// be shaken is given back as it is.
Subjects reach(const Subjects& set, const archive::Cache* cache, std::deque<Subject>& store);

/// Nothing, and a note, if it cannot be shaken. With a `question`, the size is not estimated.
std::optional<audit::ShakingEstimate> estimate_shaking(const archive::Artifact& artifact,
                                                       const scan::Graph& graph, const policy::Policy& policy,
                                                       const api::AuditRequest& request,
                                                       const gpu::Choices& gpus);

}  // namespace rocwheel::pipeline
