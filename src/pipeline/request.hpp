#pragma once

// What a request's words stand for: its artifacts, its policies and its checks.

#include "gpu/gpu_list.hpp"
#include "rocwheel/bundle/manifest.hpp"
#include "rocwheel/rocwheel.hpp"

namespace rocwheel::pipeline {

archive::Artifact open_artifact(const std::string& path, const api::Inputs& inputs);

/// What `include` and its like say, in the order in which they apply.
std::vector<bundle::Manifest::Rule> list_rules(const api::PolicyChoice& choice);

/// A named policy, amended by `choice`.
policy::Policy load_policy(const std::string& name, const api::PolicyChoice& choice);

/// Whether the request names the policy to judge by, whatever the artifact records.
bool overrides_record(const api::PolicyChoice& choice);

/// The policy to judge an artifact by: the one named, else the one that it was repaired under, else
/// "bundled".
policy::Policy policy_for(const std::optional<bundle::Manifest>& manifest, const api::PolicyChoice& choice);

/// `inputs.gfx`, with the processors that the policy to judge by adds.
gpu::GpuList read_gpus_to_judge(const std::optional<bundle::Manifest>& manifest, const api::Inputs& inputs);

/// Each policy that a repair is to apply.
std::vector<policy::Policy> load_policies(const api::RepairRequest& request);

/// The request with what its fields imply for each other. Refuses one that cannot be carried out.
api::RepairRequest interpret(api::RepairRequest request);

/// Refuses a combination that cannot be carried out.
void validate(const verify::Options& checks);

/// `checks`, completed from the rest of the request.
verify::Options complete(verify::Options checks, const api::Inputs& inputs, const gpu::Choices& gpus);

std::vector<report::Check> describe_checks(const verify::Result& result, const verify::Options& options);

}  // namespace rocwheel::pipeline
