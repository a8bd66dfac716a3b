#pragma once

// The stages of `repair --split`, from examined variants to the lists of members of every wheel.

#include "outputs.hpp"

namespace rocwheel::pipeline {

using Variants = std::vector<std::shared_ptr<Variant>>;

/// Refuses the flags of a split that cannot be carried out.
void validate_split(const api::RepairRequest& request);

/// Variants of one policy that share a runtime wheel: those of one platform, and of one project unless the
/// request names the runtime.
std::vector<Variants> group_by_runtime(const Variants& variants);

/// The main wheels, then their companions. Each variant has its graph and its GPUs, and has been examined.
Outputs split_group(const Variants& group, const std::string& folder, const archive::Cache* cache,
                    const api::Diagnostics& diagnostics);

}  // namespace rocwheel::pipeline
