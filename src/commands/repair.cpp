// The stages of a repair, in order.

#include "report/repair.hpp"

#include "io/files.hpp"
#include "io/log.hpp"
#include "repair/shaking.hpp"
#include "sets/check/checks.hpp"
#include "sets/place/set.hpp"
#include "verify/proofs.hpp"

namespace rocwheel::commands {
namespace {

using repair::PlannedOutputs, repair::RepairInput, repair::RepairInputs, sets::Summaries;

/// The request with its words in their normal form. Refuses one that cannot be carried out.
api::RepairRequest normalise(api::RepairRequest request) {
  if (!request.runtime_name.empty() && !request.split)
    refuse("--runtime-name names a wheel that only --split makes. Add --split, or drop it");
  if (!request.runtime_name.empty() && !sets::is_project_name(request.runtime_name))
    refuse(
        R"(--runtime-name "{}": this is not a project name. Use letters and digits, with "-", "_" or "." between them)",
        request.runtime_name);
  if (request.auto_extra && !request.split)
    refuse("--auto-extra chooses among wheels that only --split makes. Add --split, or drop it");
  std::string& form = request.plan.archive;
  form = io::lower(form.substr(form.starts_with('.') ? 1 : 0));
  if (const Strings forms = {"tar.zst", "tar.gz", "tar.xz", "tar.bz2", "tgz", "tar", "zip"};
      !form.empty() && !has(forms, form))
    refuse("--archive {}: name one of {}", form, io::join(forms, ", "));
  if (request.plan.platform == "auto") request.plan.platform.clear();
  if (request.inputs.policy.names.empty()) request.inputs.policy.names = {"bundled"};
  return request;
}

std::vector<policy::Policy> load_policies(const api::RepairRequest& request) {
  std::vector<policy::Policy> policies;
  std::set<std::string> names;
  for (const std::string& name : request.inputs.policy.names) {
    policy::Policy& policy = policies.emplace_back(policy::load(name, request.inputs.policy));
    if (request.max_size) policy.max_size = request.max_size;
    if (!request.debug_folder.empty() && !request.strip && !policy.shake)
      refuse("--debug-dir keeps what is stripped, and nothing is. Add --strip or --shake, or drop it");
    if (!names.insert(policy.name).second)
      refuse("two policies are called \"{}\", and each needs a subfolder of its own. Give one another name",
             policy.name);
  }
  return policies;
}

bool has_several_outputs(const api::RepairRequest& request) {
  return request.inputs.paths.size() > 1 || request.inputs.policy.names.size() > 1 || request.split;
}

/// Where the request has no cache, several outputs still share one in `scratch`. A split deflates each file
/// once anyway.
std::optional<archive::Cache> open_cache(const api::RepairRequest& request,
                                         std::optional<io::ScratchFolder>& scratch) {
  if (request.dry_run) return std::nullopt;
  if (!request.cache_folder.empty())
    return std::make_optional<archive::Cache>(request.cache_folder, request.cache_size);
  if (!has_several_outputs(request) || request.split) return std::nullopt;
  return std::make_optional<archive::Cache>(scratch.emplace().path(), UINT64_MAX);
}

/// What one call has throughout.
struct Call {
  const api::RepairRequest& request;
  const api::Diagnostics& diagnostics;
  const std::vector<policy::Policy>& policies;
  gpu::GpuList gpus;
  const archive::Cache* cache;
};

PlannedOutputs prepare_and_plan(const Call& call, const RepairInputs& set, repair::DebugFiles* debug) {
  const RepairInput& first = *set[0];
  if (!first.reason_to_copy.empty()) return {plan_copy(first)};
  const repair::Preparation settings{.gpus = first.options.gpus,
                                     .strip = call.request.strip,
                                     .jobs = call.request.inputs.search.jobs,
                                     .cache = call.cache,
                                     .cuts = first.cuts,
                                     .debug = debug};
  if (!call.request.split) return {plan_whole(first, settings)};
  archive::WriteOptions packing{
      .level = call.request.compression_level, .jobs = settings.jobs, .cache = call.cache};
  if (call.diagnostics.progress)
    packing.progress = std::bind_front(call.diagnostics.progress, first.artifact().name());
  return sets::plan_outputs(set, sets::prepare(set, settings, packing));
}

/// The outputs of these inputs appear together, or none does.
Summaries repair_together(const Call& call, const Strings& paths, const Summaries& earlier) {
  std::deque<repair::Original> originals;
  for (const std::string& path : paths) originals.emplace_back(path, call.request, call.gpus, sets::reunite);
  std::deque<RepairInput> inputs, shaken;
  for (const policy::Policy& policy : call.policies) {
    for (repair::Original& original : originals)
      examine(inputs.emplace_back(scan_and_select(call.request, original, policy)));
  }

  PlannedOutputs outputs;
  repair::DebugFiles debug;
  const bool keeps_debug_data = !call.request.debug_folder.empty() && !call.request.dry_run;
  for (const RepairInputs& set : sets::form_sets(inputs))
    append(outputs,
           prepare_and_plan(call, shake_set(set, call.cache, shaken), keeps_debug_data ? &debug : nullptr));
  check_destinations(outputs, earlier);
  if (call.request.dry_run) return sets::measure_outputs(outputs);

  const repair::WrittenOutputs written = repair::write(outputs, call.cache, call.diagnostics);
  Summaries summaries = sets::verify_outputs(outputs, written);
  debug.write(call.request.debug_folder);
  commit(written);
  if (call.cache != nullptr) call.cache->trim();
  return summaries;
}

/// The inputs of a split may share wheels. Any other input stands alone.
std::vector<Strings> list_batches(const api::RepairRequest& request) {
  std::vector<Strings> batches;
  std::set<std::string> seen;
  for (const std::string& path : sets::list_main_paths(request.inputs)) {
    if (!request.split || batches.empty()) batches.emplace_back();
    if (seen.insert(io::real_path(path)).second || !request.split) batches.back().push_back(path);
  }
  return batches;
}

api::RepairResult repair_all(const api::RepairRequest& request, const api::Diagnostics& diagnostics) {
  const std::vector<policy::Policy> policies = load_policies(request);
  policy::Processors added;
  for (const policy::Policy& policy : policies) append(added, policy.processors);
  const policy::KnownProcessors known(added);
  verify::validate({request.checks, {}, {request.inputs.search}});
  std::optional<io::ScratchFolder> scratch;
  const std::optional<archive::Cache> cache = open_cache(request, scratch);
  const Call call{request, diagnostics, policies, gpu::parse_gpu_list(request.inputs.gfx),
                  cache ? &*cache : nullptr};
  const io::Scoped<io::SaidOnce> once{io::SaidOnce(request.inputs.paths)};
  const bool installs_several = request.checks.level >= verify::Level::load && has_several_outputs(request);
  const verify::RememberedProofs proofs(installs_several);
  api::RepairResult result;
  for (const Strings& paths : list_batches(request)) {
    for (const api::Output& summary : repair_together(call, paths, result.outputs)) {
      result.outputs.push_back(summary);
      if (diagnostics.repaired) diagnostics.repaired(summary);
    }
  }
  result.json = report::repairs_as_json(result.outputs, request.dry_run);
  return result;
}

}  // namespace
}  // namespace rocwheel::commands

namespace rocwheel::api {

std::string_view version() { return ROCWHEEL_VERSION; }

RepairResult repair(const RepairRequest& request, const Diagnostics& diagnostics) {
  const io::LogRedirection redirection(diagnostics.message);
  return commands::repair_all(commands::normalise(request), diagnostics);
}

}  // namespace rocwheel::api
