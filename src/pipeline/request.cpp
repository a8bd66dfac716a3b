#include "request.hpp"

#include "io/system.hpp"
#include "rocwheel/io/files.hpp"
#include "rocwheel/policy/platforms.hpp"
#include "split/layout.hpp"

namespace rocwheel::pipeline {
namespace {

policy::Policy amend(policy::Policy policy, const api::PolicyChoice& choice) {
  for (const bundle::Manifest::Rule& rule : list_rules(choice)) bundle::apply_rule(rule, policy);
  if (choice.allow_mixed_rocm) policy.allow_mixed_rocm = true;
  if (choice.prefer_own_copies) policy.prefer_own_copies = true;
  if (!choice.python_loader) policy.python_loader = false;
  policy.runtime_from_driver = choice.runtime_from_driver.value_or(policy.runtime_from_driver);
  return policy;
}

void validate_runtime_name(const api::RepairRequest& request) {
  if (request.runtime_name.empty()) return;
  if (!request.split) refuse("--runtime-name names a wheel that only --split makes. Add --split, or drop it");
  if (split::is_project_name(request.runtime_name)) return;
  refuse(
      "--runtime-name \"{}\": this is not a project name. Use letters and digits, with \"-\", \"_\" or \".\" "
      "between them",
      request.runtime_name);
}

}  // namespace

archive::Artifact open_artifact(const std::string& path, const api::Inputs& inputs) {
  if (!io::exists(path)) refuse("{}: there is no such file or folder. Check the path", path);
  return archive::open_artifact(path, inputs.search.limits);
}

std::vector<bundle::Manifest::Rule> list_rules(const api::PolicyChoice& choice) {
  std::vector<bundle::Manifest::Rule> rules;
  for (const std::string& pattern : choice.include) rules.push_back({"--include", pattern});
  for (const std::string& pattern : choice.exclude) rules.push_back({"--exclude", pattern});
  for (const std::string& pattern : choice.keep_names) rules.push_back({"--no-mangle", pattern});
  if (choice.clear_execstack) rules.push_back({"--clear-execstack", "*"});
  if (choice.shake) rules.push_back({"--shake", ""});
  for (const std::string& glob : choice.keep_symbols) rules.push_back({"--keep-symbol", glob});
  if (choice.headers) rules.push_back({"--headers", ""});
  for (const std::string& entry : choice.added_data) rules.push_back({"--add-data", entry});
  return rules;
}

policy::Policy load_policy(const std::string& name, const api::PolicyChoice& choice) {
  return amend(policy::load(name), choice);
}

bool overrides_record(const api::PolicyChoice& choice) {
  return !choice.names.empty() && !choice.yields_to_record;
}

policy::Policy policy_for(const std::optional<bundle::Manifest>& manifest, const api::PolicyChoice& choice) {
  if (overrides_record(choice) && choice.names.size() > 1)
    refuse("this command takes one --policy. Name the one to judge by");
  if (manifest && !overrides_record(choice)) return amend(bundle::recorded_policy(*manifest), choice);
  return load_policy(choice.names.empty() ? "bundled" : choice.names[0], choice);
}

gpu::GpuList read_gpus_to_judge(const std::optional<bundle::Manifest>& manifest, const api::Inputs& inputs) {
  // Loading a policy is what makes its processors known. Only a user's policy has any.
  const bool has_policy_file = !inputs.policy.names.empty() || (manifest && !manifest->policy.files.empty());
  if (has_policy_file) policy_for(manifest, inputs.policy);
  return gpu::parse_gpu_list(inputs.gfx);
}

std::vector<policy::Policy> load_policies(const api::RepairRequest& request) {
  const api::PolicyChoice& choice = request.inputs.policy;
  std::vector<policy::Policy> policies;
  std::set<std::string> names;
  for (const std::string& name : choice.names.empty() ? Strings{"bundled"} : choice.names) {
    policy::Policy& policy = policies.emplace_back(load_policy(name, choice));
    if (request.max_size) policy.max_size = request.max_size;
    if (!request.debug_folder.empty() && !request.strip && !policy.shake)
      refuse("--debug-dir keeps what is stripped, and nothing is. Add --strip or --shake, or drop it");
    if (names.insert(policy.name).second) continue;
    refuse("two policies are called \"{}\", and each needs a subfolder of its own. Give one another name",
           policy.name);
  }
  return policies;
}

api::RepairRequest interpret(api::RepairRequest request) {
  validate(request.checks);
  validate_runtime_name(request);
  if (request.auto_extra && !request.split)
    refuse("--auto-extra chooses among wheels that only --split makes. Add --split, or drop it");
  std::string& form = request.plan.archive;
  form = io::lower(form.substr(form.starts_with('.') ? 1 : 0));
  if (const Strings forms = {"tar.zst", "tar.gz", "tar.xz", "tar.bz2", "tgz", "tar", "zip"};
      !form.empty() && !has(forms, form))
    refuse("--archive {}: name one of {}", form, io::join(forms, ", "));
  if (request.plan.platform == "auto") request.plan.platform.clear();
  // The tag says which libraries are the system's.
  const policy::PlatformTag tag = policy::parse_platform_tag(request.plan.platform);
  if (tag.family == "manylinux" && tag.version.size() == 2) request.inputs.search.tag = tag.version[1];
  return request;
}

void validate(const verify::Options& checks) {
  if (io::host_is_windows() && (checks.runs_on_virtual_gpu || !checks.emulate.empty()))
    refuse("--virtual-gpu and --emulate stand in for Linux's driver, and so need rocwheel on Linux");
  if (checks.runs_on_virtual_gpu && !checks.emulate.empty())
    refuse("--virtual-gpu and --emulate each say what the code runs on. Drop one of them");
  if (!checks.has_something_to_run() || checks.level >= verify::Level::load) return;
  refuse("{} cannot go with --verify {}, which runs no code. Drop one of them",
         checks.code.empty() ? "--run-program" : "--run",
         checks.level == verify::Level::none ? "none" : "static");
}

verify::Options complete(verify::Options checks, const api::Inputs& inputs, const gpu::Choices& gpus) {
  checks.scan = inputs.search;
  checks.gpus = gpus;
  return checks;
}

std::vector<report::Check> describe_checks(const verify::Result& result, const verify::Options& options) {
  std::vector<report::Check> checks;
  for (const verify::Check& check : result.checks) {
    checks.push_back({.name = check.name,
                      .status = std::string(to_string(check.status)),
                      .detail = check.detail,
                      .listed = check.name != "run" || options.has_something_to_run(),
                      .emulated = check.emulated});
  }
  return checks;
}

}  // namespace rocwheel::pipeline

std::string_view rocwheel::api::version() { return ROCWHEEL_VERSION; }
