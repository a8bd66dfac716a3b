// The stages of a repair, in order.

#include <deque>
#include <set>

#include "estimates.hpp"
#include "rocwheel/io/files.hpp"
#include "rocwheel/io/path.hpp"
#include "run_cache.hpp"
#include "split/layout.hpp"
#include "splitting.hpp"
#include "wheel_set.hpp"

namespace rocwheel::pipeline {
namespace {

using Policies = std::vector<policy::Policy>;

Policies load_policies(const api::RepairRequest& request) {
  const api::PolicyChoice& choice = request.inputs.policy;
  Policies policies;
  std::set<std::string> names;
  for (const std::string& name : choice.names.empty() ? Strings{"bundled"} : choice.names) {
    policy::Policy& policy = policies.emplace_back(load_policy(name, choice));
    if (request.max_size) policy.max_size = request.max_size;
    if (names.insert(policy.name).second) continue;
    refuse("two policies are called \"{}\", and each needs a subfolder of its own. Give one another name",
           policy.name);
  }
  return policies;
}

std::string folder_for(const api::RepairRequest& request, const policy::Policy& policy) {
  const bool has_subfolder = request.inputs.policy.names.size() > 1 && !request.one_folder;
  return io::join_path(request.output_folder, has_subfolder ? policy.name : "");
}

/// Scans and examines. Returns a copy of the input if that leaves nothing to change.
std::optional<Output> study(const std::shared_ptr<Variant>& variant, Input& input) {
  const api::RepairRequest& request = variant->request;
  const std::string folder = folder_for(request, variant->policy);
  if (!request.split && input.is_repaired_with(variant->manifest.settings))
    return make_copy(variant, folder, "it was already repaired under this policy, and is unchanged");

  scan_and_select(*variant, input);
  if (variant->graph.nodes.empty() && variant->graph.damaged.empty()) {
    require_pure_wheel(*variant);
    return make_copy(variant, folder, "it is a pure Python wheel, and is unchanged");
  }
  if (input.lost_libraries() && !has_all_to_vendor(variant->graph)) {
    io::log_note(input.artifact().path + " was split. With --gfx for the GPUs of one device wheel, its " +
                 "libraries come from the wheels beside it; otherwise this machine must have them");
  }
  variant->options.gpus = audit::resolve_choices(split::without_joins(input.gfx()), variant->graph);
  stop_on_errors(input.artifact().path, examine(*variant));
  return std::nullopt;
}

class Run {
 public:
  Run(const api::RepairRequest& request, const api::Diagnostics& diagnostics)
      : request_(request), diagnostics_(diagnostics), policies_(load_policies(request)), cache_(request) {}

  void repair_whole(const std::string& path) {
    Input input(path, request_.inputs);
    Outputs outputs;
    for (const policy::Policy& policy : policies_) outputs.push_back(draft_whole(input, policy));
    deliver(outputs);
  }

  void repair_split(const Strings& paths) {
    std::deque<Input> inputs;
    std::set<std::string> seen;
    for (const std::string& path : paths) {
      if (!seen.insert(io::real_path(path)).second) continue;
      if (!inputs.emplace_back(path, request_.inputs).artifact().wheel)
        refuse("{}: only a wheel can be split, since only a wheel can require others. Drop --split", path);
    }
    Outputs outputs;
    for (const policy::Policy& policy : policies_) draft_split(inputs, policy, outputs);
    deliver(outputs);
  }

  [[nodiscard]] const api::RepairResult& result() const { return result_; }

 private:
  Output draft_whole(Input& input, const policy::Policy& policy) {
    const auto variant = std::make_shared<Variant>(start_variant(request_, input, policy));
    if (std::optional<Output> copy = study(variant, input)) return std::move(*copy);
    variant->files = bundle::prepare(variant->graph, preparation_for(*variant, cache_.get()));
    variant->provenances = trace_provenance(*variant);
    variant->plan = plan_variant(*variant, scan::assess(variant->graph));
    return make_output(variant, folder_for(request_, policy), assemble(*variant));
  }

  void draft_split(std::deque<Input>& inputs, const policy::Policy& policy, Outputs& outputs) {
    Variants variants;
    for (Input& input : inputs) {
      const auto variant = std::make_shared<Variant>(start_variant(request_, input, policy));
      if (std::optional<Output> copy = study(variant, input)) {
        outputs.push_back(std::move(*copy));
      } else {
        variants.push_back(variant);
      }
    }
    for (const Variants& group : group_by_runtime(variants)) {
      std::ranges::move(split_group(group, folder_for(request_, policy), cache_.get(), diagnostics_),
                        std::back_inserter(outputs));
    }
  }

  void deliver(Outputs& outputs) {
    check_distinct(outputs);
    warn_of_rivals(outputs);
    for (const Output& output : outputs) check_destination(output, result_.outputs);
    if (request_.dry_run) {
      for (Output& output : outputs) rehearse(output);
    } else {
      for (Output& output : outputs) write(output, cache_.get(), diagnostics_);
      for (Output& output : outputs) verify(output, outputs);
      for (const Output& output : outputs) warn_of_replacing(output);
      commit(outputs);
      cache_.trim();
    }
    add_downloads(outputs);
    for (const Output& output : outputs) {
      result_.outputs.push_back(output.summary);
      if (diagnostics_.repaired) diagnostics_.repaired(output.summary);
    }
  }

  const api::RepairRequest& request_;
  const api::Diagnostics& diagnostics_;
  Policies policies_;
  RunCache cache_;
  api::RepairResult result_;
};

api::RepairResult repair(const api::RepairRequest& request, const api::Diagnostics& diagnostics) {
  Run run(request, diagnostics);
  validate(request.checks);
  verify::validate_emulation(complete(request.checks, request.inputs, {}));
  validate_split(request);
  const Strings paths = list_main_paths(request.inputs);
  if (request.split) {
    run.repair_split(paths);
  } else {
    for (const std::string& path : paths) run.repair_whole(path);
  }
  return run.result();
}

}  // namespace
}  // namespace rocwheel::pipeline

namespace rocwheel::api {

RepairResult repair(const RepairRequest& request, const Diagnostics& diagnostics) {
  const io::LogRedirection redirection(diagnostics.message);
  return pipeline::repair(request, diagnostics);
}

}  // namespace rocwheel::api
