// The stages of a repair, in order.

#include "delivery.hpp"
#include "destinations.hpp"
#include "rocwheel/io/files.hpp"
#include "run_cache.hpp"
#include "shaking.hpp"
#include "wheel_set.hpp"

namespace rocwheel::pipeline {
namespace {

/// What one call has throughout.
struct Call {
  const api::RepairRequest& request;
  const api::Diagnostics& diagnostics;
  const std::vector<policy::Policy>& policies;
  const gpu::GpuList& gpus;
  const RunCache& cache;
};

Outputs plan_set(const Call& call, const Subjects& set, bundle::DebugFiles* debug) {
  if (!set[0]->reason_to_copy.empty()) return {plan_copy(*set[0])};
  const split::PreparedSet prepared = prepare(set, call.cache.get(), debug, call.diagnostics);
  const split::SetPlacement placement = split::place(prepared);
  return plan_outputs(set, prepared, placement);
}

/// The outputs of these inputs appear together, or none does.
Summaries repair_together(const Call& call, const Strings& paths, const Summaries& earlier) {
  std::deque<Input> inputs;
  for (const std::string& path : paths) inputs.emplace_back(path, call.request, call.gpus);

  std::deque<Subject> subjects;
  for (const policy::Policy& policy : call.policies) {
    for (Input& input : inputs) examine(subjects.emplace_back(scan_and_select(call.request, input, policy)));
  }

  Outputs outputs;
  std::deque<Subject> shaken;
  bundle::DebugFiles debug;
  const bool keeps_debug_data = !call.request.debug_folder.empty() && !call.request.dry_run;
  for (const Subjects& set : form_sets(subjects))
    append(outputs,
           plan_set(call, reach(set, call.cache.get(), shaken), keeps_debug_data ? &debug : nullptr));
  check_destinations(outputs, earlier);
  if (call.request.dry_run) return measure_sizes(outputs);

  const WrittenOutputs written = write(outputs, call.cache.get(), call.diagnostics);
  Summaries summaries = verify(written);
  debug.write(call.request.debug_folder);
  commit(written);
  call.cache.trim();
  return summaries;
}

/// The inputs of a split may share wheels. Any other input stands alone.
std::vector<Strings> list_batches(const api::RepairRequest& request) {
  std::vector<Strings> batches;
  std::set<std::string> seen;
  for (const std::string& path : list_main_paths(request.inputs)) {
    if (!request.split || batches.empty()) batches.emplace_back();
    if (seen.insert(io::real_path(path)).second || !request.split) batches.back().push_back(path);
  }
  return batches;
}

api::RepairResult repair(const api::RepairRequest& request, const api::Diagnostics& diagnostics) {
  const std::vector<policy::Policy> policies = load_policies(request);
  const gpu::GpuList gpus = gpu::parse_gpu_list(request.inputs.gfx);  // A policy may have added processors.
  verify::validate_emulation(complete(request.checks, request.inputs, {}));
  const RunCache cache(request);
  const Call call{request, diagnostics, policies, gpus, cache};
  api::RepairResult result;
  for (const Strings& paths : list_batches(request)) {
    for (const report::Repair& summary : repair_together(call, paths, result.outputs)) {
      result.outputs.push_back(summary);
      if (diagnostics.repaired) diagnostics.repaired(summary);
    }
  }
  return result;
}

}  // namespace
}  // namespace rocwheel::pipeline

namespace rocwheel::api {

RepairResult repair(const RepairRequest& request, const Diagnostics& diagnostics) {
  const io::LogRedirection redirection(diagnostics.message);
  return pipeline::repair(pipeline::interpret(request), diagnostics);
}

}  // namespace rocwheel::api
