// The stages of a repair, in order.

#include <set>

#include "outputs.hpp"
#include "rocwheel/io/path.hpp"
#include "run_cache.hpp"

namespace rocwheel::pipeline {
namespace {

std::vector<policy::Policy> load_policies(const api::PolicyChoice& choice) {
  std::vector<policy::Policy> policies;
  std::set<std::string> names;
  for (const std::string& name : choice.names.empty() ? Strings{"bundled"} : choice.names) {
    if (names.insert(policies.emplace_back(load_policy(name, choice)).name).second) continue;
    refuse("two policies are called \"{}\", and each needs a subfolder of its own. Give one another name",
           policies.back().name);
  }
  return policies;
}

std::string folder_for(const api::RepairRequest& request, const policy::Policy& policy) {
  return io::join_path(request.output_folder, request.inputs.policy.names.size() > 1 ? policy.name : "");
}

Output draft(const api::RepairRequest& request, Input& input, const policy::Policy& policy,
             const RunCache& cache) {
  const auto variant = std::make_shared<Variant>(start_variant(request, input, policy));
  const std::string folder = folder_for(request, policy);
  if (input.is_repaired_with(variant->manifest.settings))
    return make_copy(variant, folder, "it was already repaired under this policy, and is unchanged");

  variant->graph = scan::select(input.scan(variant->policy));
  if (variant->graph.nodes.empty() && variant->graph.damaged.empty()) {
    require_pure_wheel(*variant);
    return make_copy(variant, folder, "it is a pure Python wheel, and is unchanged");
  }
  variant->options.gpus = audit::resolve_choices(request.inputs.gfx, variant->graph);
  stop_on_errors(input.artifact().path, examine(*variant));
  variant->files = bundle::prepare(variant->graph, preparation_for(*variant, cache.get()));
  variant->provenances = trace_provenance(*variant);
  variant->plan = plan_variant(*variant);
  return make_output(variant, folder);
}

api::RepairResult repair(const api::RepairRequest& request, const api::Diagnostics& diagnostics) {
  const std::vector<policy::Policy> policies = load_policies(request.inputs.policy);
  validate(request.checks);
  const RunCache cache(request);
  api::RepairResult result;
  for (const std::string& path : request.inputs.paths) {
    Input input(path, request.inputs);
    Outputs outputs;
    for (const policy::Policy& policy : policies) outputs.push_back(draft(request, input, policy, cache));
    for (const Output& output : outputs) check_destination(output, result.outputs);
    if (request.dry_run) {
      for (Output& output : outputs) rehearse(output);
    } else {
      for (Output& output : outputs) write(output, cache.get(), diagnostics);
      for (Output& output : outputs) verify(output);
      commit(outputs);
      cache.trim();
    }
    for (const Output& output : outputs) {
      result.outputs.push_back(output.summary);
      if (diagnostics.repaired) diagnostics.repaired(output.summary);
    }
  }
  return result;
}

}  // namespace
}  // namespace rocwheel::pipeline

namespace rocwheel::api {

RepairResult repair(const RepairRequest& request, const Diagnostics& diagnostics) {
  const io::LogRedirection redirection(diagnostics.message);
  return pipeline::repair(request, diagnostics);
}

}  // namespace rocwheel::api
