#include "policy/platforms.hpp"
#include "policy/releases.hpp"
#include "verify/linux/clean_room.hpp"

namespace rocwheel::verify {
namespace {

policy::Decision decide_stem(const policy::Policy& policy, const std::string& stem) {
  return policy.decide({"lib" + io::replace_all(stem, "[0-9]", "0") + ".so"});
}

void point_at_rocm(const std::string& rocm_path, bool has_loader, io::Environment& variables) {
  const std::vector<scan::Install> named =
      rocm_path.empty() ? scan::installs_from_environment() : std::vector{scan::open_install(rocm_path)};
  if (!rocm_path.empty()) variables["ROCM_PATH"] = named[0].root;
  if (named.empty() || has_loader) return;
  // What no Python loader runs ahead of can be told in no other way.
  Strings folders = named[0].library_folders;
  append(folders, io::words(io::environment("LD_LIBRARY_PATH"), ":"));
  variables["LD_LIBRARY_PATH"] = io::join(folders, ":");
}

/// Whatever folder the host's copy of a library lies in, its files end as the catalogue's paths do.
void hide_neighbours(const policy::Library& library, const std::string& stem, Pairs<Rule>& rules) {
  std::vector<policy::Neighbour> neighbours = library.data;
  append(neighbours, library.companions);
  for (const policy::Neighbour& neighbour : neighbours) {
    if (!library.is_rocm() && !neighbour.required) continue;
    for (const std::string& path : neighbour.from) {
      const std::string ending = io::replace_all(path, "../", "");
      // An ending such as "library" is this library's only when this library asks.
      const bool is_distinctive = io::contains(io::lower(ending), stem);
      const std::string askers = is_distinctive ? "*" : "lib" + stem + "[-.]*";
      rules.add(Rule::hide, "*/" + ending).add(Rule::from, askers);
      rules.add(Rule::hide, "*/" + ending + "/*").add(Rule::from, askers);
    }
  }
}

}  // namespace

void add_rules_for_libraries(const InstalledArtifact& installed, Pairs<Rule>& rules) {
  const policy::Policy& policy = installed.policy;
  for (const std::string& name : absent_externals(installed)) rules.add(Rule::unfound, io::escape_glob(name));
  installed.for_each_edge([&](const scan::Edge& edge) {
    if (!edge.decision.provider.empty()) rules.add(Rule::unfound, io::escape_glob(edge.need.name));
  });
  rules.add(Rule::trusted, "rocwheel-probe.so");
  for (const std::string& pattern : policy::platforms().loaders) rules.add(Rule::allow, pattern);
  const auto rule_for = [&](const std::string& glob, const policy::Decision& decision) {
    const bool vendored =
        decision.action == policy::Action::vendor || decision.action == policy::Action::forbidden;
    const bool from_wheel = policy.lends_from_wheel(decision.provider);
    if (!vendored && !from_wheel && decision.assumed_from.empty()) rules.add(Rule::allow, glob);
    if (decision.is_rocm() || decision.group == policy::group::kCuda)
      rules.add(vendored ? Rule::deny : Rule::trusted, glob);
  };
  for (const auto& [name, tag] : policy::platforms().libraries)
    rule_for(io::escape_glob(name), policy.decide({.name = name, .system = true}));
  for (const auto& [key, library] : policy.catalogue) {
    for (const std::string& stem : library.stems) rule_for("lib" + stem + ".so*", decide_stem(policy, stem));
  }
  installed.graph.for_each_shipped_edge([&](const scan::Node&, const scan::Edge& edge) {
    rule_for(io::escape_glob(edge.need.name), edge.decision);
  });
  for (const policy::Rule& rule : policy.rules) {
    if (rule.action != policy::Action::external || !rule.provider.empty() || !rule.assumed_from.empty())
      continue;
    rules.add(Rule::allow, rule.pattern);
    rules.add(Rule::allow, "lib" + policy::stem_of(rule.pattern) + ".so*");
  }
  for (const auto& [name, provider] : policy.providers) {
    for (const std::string& folder : provider.folders) rules.add(Rule::allow_path, "*/" + folder + "/*");
  }
}

void add_rules_for_files(const InstalledArtifact& installed, Pairs<Rule>& rules) {
  if (!installed.policy.use_catalogue) return;
  Strings compiler_files = verification_facts().headers;
  append(compiler_files, verification_facts().toolchain);
  append(compiler_files, verification_facts().optional);
  for (const std::string& glob : verification_facts().optional) rules.add(Rule::optional, glob);
  for (const auto& [key, library] : installed.policy.catalogue) {
    for (const std::string& stem : library.stems) {
      if (decide_stem(installed.policy, stem).action != policy::Action::vendor) continue;
      hide_neighbours(library, stem, rules);
      if (library.role != policy::role::kComgr) continue;
      for (const std::string& glob : compiler_files) rules.add(Rule::hide, glob).add(Rule::from, "*");
    }
  }
}

io::Environment clean_environment(const InstalledArtifact& installed, bool has_loader) {
  const policy::VerificationFacts& facts = verification_facts();
  const bool from_host = installed.uses_hosts_rocm();
  Strings unset = {"LD_PRELOAD", "PYTHONHOME", "PYTHONSTARTUP", "PYTHONSAFEPATH"};
  append(unset, facts.steering);
  Strings kept = facts.logging;
  append(kept, facts.gpu_choice);
  // A lender may take its own ROCm from the host.
  const policy::Rule* rocm = installed.policy.rule_for_group(policy::group::kRocm);
  const bool is_lent = rocm != nullptr && rocm->action == policy::Action::external;
  append(from_host || is_lent ? kept : unset, policy::releases().variables);
  io::Environment variables = io::current_environment();
  std::erase_if(variables, [&](const auto& variable) {
    return io::matches_any(unset, variable.first) && !io::matches_any(kept, variable.first);
  });
  if (from_host) point_at_rocm(installed.options.scan.rocm_path, has_loader, variables);
  variables["LD_BIND_NOW"] = "1";
  return variables;
}

}  // namespace rocwheel::verify
