#include <cstdio>

#include "commands.hpp"
#include "rocwheel/io/files.hpp"
#include "rocwheel/io/parallel.hpp"
#include "rocwheel/policy/platforms.hpp"

namespace rocwheel::cli {
namespace {

/// delvewheel's lists are joined with the host's path separator.
Strings split_lists(const Strings& lists) { return io::words(io::join(lists, ":"), ":;"); }

void apply_flags(const Arguments& arguments, policy::Policy& policy) {
  for (const bundle::Manifest::Rule& rule : rules_from_flags(arguments)) bundle::apply_rule(rule, policy);
  policy.allow_mixed_rocm = policy.allow_mixed_rocm || arguments.allow_mixed_rocm;
  policy.prefer_own_copies = policy.prefer_own_copies || arguments.ignore_existing;
  policy.python_loader = policy.python_loader && !arguments.no_python_loader;
  if (!arguments.windows_runtime.empty()) policy.runtime_from_driver = arguments.windows_runtime == "driver";
}

}  // namespace

void print(const std::string& text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    fail_with_errno("standard output", "write to it");
}

archive::Artifact open_input(const std::string& path, const Arguments& arguments) {
  if (!io::exists(path)) refuse("{}: there is no such file or folder. Check the path", path);
  return archive::open_artifact(path, scan_options(arguments).limits);
}

scan::Options scan_options(const Arguments& arguments) {
  scan::Options options{.rocm_path = arguments.rocm_path, .add_paths = split_lists(arguments.add_paths)};
  append(options.add_paths, io::words(io::environment("AUDITWHEEL_LD_LIBRARY_PATH"), ":"));
  if (arguments.ldpaths) options.only_paths = io::words(*arguments.ldpaths, ":");
  if (!arguments.sysroot.empty()) options.sysroot = io::real_path(arguments.sysroot);
  const policy::PlatformTag tag = policy::parse_platform_tag(arguments.plan.platform);
  if (tag.family == "manylinux" && tag.version.size() == 2) options.tag = tag.version[1];
  options.jobs = arguments.jobs != 0 ? arguments.jobs : io::available_cores();
  for (const std::string& limit : arguments.limits) options.limits.set(limit);
  return options;
}

verify::Options verify_options(const Arguments& arguments, const gpu::Choices& gpus) {
  using verify::Level;
  const std::map<std::string, Level> levels = {{"none", Level::none},
                                               {"static", Level::static_only},
                                               {"load", Level::load},
                                               {"auto", Level::automatic},
                                               {"gpu", Level::gpu}};
  const Level level = arguments.require_gpu ? Level::gpu : levels.at(arguments.verify);
  if (!arguments.code.empty() && level < Level::load)
    refuse("--run cannot go with --verify {}, which runs no code. Drop one of them", arguments.verify);
  return {level, arguments.python, arguments.code, gpus, arguments.timeout, scan_options(arguments)};
}

std::vector<report::Check> describe_checks(const verify::Result& result) {
  std::vector<report::Check> checks;
  for (const verify::Check& check : result.checks)
    checks.push_back({check.name, std::string(to_string(check.status)), check.detail});
  return checks;
}

archive::Cache open_cache(const Arguments& arguments) {
  const auto capacity =
      arguments.cache_size.empty() ? archive::Cache::kDefaultCapacity : io::parse_size(arguments.cache_size);
  if (!capacity) refuse("--cache-size {}: write a size such as 5GB", arguments.cache_size);
  if (!arguments.cache_dir.empty()) return archive::Cache(arguments.cache_dir, *capacity);
  const std::string base = io::environment("XDG_CACHE_HOME");
  const std::string home = io::environment("HOME");
  return archive::Cache(base.starts_with('/') ? base + "/rocwheel"
                        : home.empty()        ? ""
                                              : home + "/.cache/rocwheel",
                        *capacity);
}

std::vector<bundle::Manifest::Rule> rules_from_flags(const Arguments& arguments) {
  std::vector<bundle::Manifest::Rule> rules;
  const auto add = [&](const std::string& flag, const Strings& lists) {
    for (const std::string& pattern : split_lists(lists)) rules.push_back({flag, pattern});
  };
  add("--include", arguments.include);
  add("--exclude", arguments.exclude);
  add("--no-mangle", arguments.no_mangle);
  if (arguments.no_mangle_all) add("--no-mangle", {"*"});
  if (arguments.clear_execstack) add("--clear-execstack", {"*"});
  return rules;
}

policy::Policy load_policy(const std::string& name, const Arguments& arguments) {
  policy::Policy policy = policy::load(name);
  apply_flags(arguments, policy);
  return policy;
}

policy::Policy policy_for(const std::optional<bundle::Manifest>& manifest, const Arguments& arguments) {
  if (arguments.policy_from_flag && arguments.policies.size() > 1)
    refuse("{} takes one --policy. Name the one to judge by", arguments.command);
  if (arguments.policy_from_flag || !manifest)
    return load_policy(arguments.policies.empty() ? "bundled" : arguments.policies[0], arguments);
  policy::Policy policy = bundle::recorded_policy(*manifest);
  apply_flags(arguments, policy);
  return policy;
}

}  // namespace rocwheel::cli
