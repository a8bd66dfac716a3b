#include "request.hpp"

#include "rocwheel/io/files.hpp"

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

void validate(const verify::Options& checks) {
  if (checks.code.empty() || checks.level >= verify::Level::load) return;
  refuse("--run cannot go with --verify {}, which runs no code. Drop one of them",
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
                      .listed = check.name != "run" || !options.code.empty(),
                      .emulated = check.emulated});
  }
  return checks;
}

}  // namespace rocwheel::pipeline

std::string_view rocwheel::api::version() { return ROCWHEEL_VERSION; }
