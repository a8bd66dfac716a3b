#pragma once

// The shake stage, and the estimate of it that an audit makes.

#include <deque>

#include "audit/report.hpp"
#include "repair/input.hpp"

namespace rocwheel::repair {

/// The inputs of a set without what none of them can reach. They are kept in `store`. A set that is not to
/// be shaken is given back as it is.
RepairInputs shake_set(const RepairInputs& set, const archive::Cache* cache, std::deque<RepairInput>& store);

/// What a repair with --shake would do to an artifact that has been audited. Nothing unless the request asks
/// for it, and nothing but a note if it cannot be known here.
std::optional<audit::ShakingEstimate> estimate_shaking(const archive::Artifact& artifact,
                                                       const std::optional<scan::Manifest>& manifest,
                                                       const audit::Report& report,
                                                       const api::AuditRequest& request,
                                                       const gpu::GpuList& gpus, Rejoin rejoin);

}  // namespace rocwheel::repair
