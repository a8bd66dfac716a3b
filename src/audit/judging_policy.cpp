#include "audit/judging_policy.hpp"

#include "audit/findings.hpp"
#include "policy/platforms.hpp"
#include "policy/releases.hpp"
#include "policy/requirement.hpp"

namespace rocwheel::audit {
namespace {

/// What a finished wheel shows of itself.
struct Evidence {
  std::vector<policy::Requirement> requirements = {};
  bool holds_runtime = false;
  bool uses_rocm = false;
  Strings linked_providers = {};  ///< The policies that lend a library which it links and lacks.
};

Evidence gather_evidence(const policy::Policy& policy, const scan::Graph& graph) {
  Evidence evidence{.requirements = policy::parse_requirements(graph.requirements),
                    .uses_rocm = may_use_rocm(graph, policy)};
  for (const scan::Node& node : graph.nodes) {
    if (!node.is_own()) continue;
    if (node.decision.has_role(policy::role::kHipRuntime)) evidence.holds_runtime = true;
    for (const scan::Edge& edge : node.edges) {
      const std::string provider = edge.target ? "" : policy::policy_providing(policy, edge.need.name);
      if (!provider.empty()) add_once(evidence.linked_providers, provider);
    }
  }
  return evidence;
}

enum class Reliance : std::uint8_t {
  none,
  partial,  ///< The provider may be there, and the user's ROCm install may serve too.
  whole,
};

/// How far the wheel relies on the distribution that a built-in policy takes ROCm from.
Reliance reliance_on(const policy::Policy& candidate, const Evidence& evidence) {
  const policy::Rule* rule = candidate.rule_for_group(policy::group::kRocm);
  if (rule == nullptr || rule->provider.empty()) return Reliance::none;
  const auto provided = policy::parse_requirement(candidate.providers.at(rule->provider).requirement);
  if (!provided) return Reliance::none;
  if (has(evidence.linked_providers, candidate.name)) return Reliance::whole;
  const Strings& rocm_names = policy::releases().pip_names;
  const bool is_rocm_itself = io::matches_any(rocm_names, provided->name);
  Reliance most = Reliance::none;
  for (const policy::Requirement& declared : evidence.requirements) {
    if (is_rocm_itself && io::matches_any(rocm_names, declared.name))
      most = std::max(most, declared.is_optional() ? Reliance::partial : Reliance::whole);
    if (declared.name == provided->name && !declared.is_optional()) most = std::max(most, Reliance::partial);
  }
  return most;
}

void allow_any_rocm_library(policy::Policy& policy) {
  const Strings keys =
      list_where(values_of(policy.catalogue), &policy::Library::is_rocm, &policy::Library::key);
  for (auto& [key, provider] : policy.providers) provider.holds.push_back({keys});
}

policy::Policy choose_by_evidence(const Evidence& evidence, const api::PolicyChoice& choice) {
  const bool needs_outside_rocm = evidence.uses_rocm && !evidence.holds_runtime;
  policy::Policy chosen = policy::load(needs_outside_rocm ? "lightweight" : "bundled", choice);
  std::size_t matches = 0;
  for (const std::string& name : policy::builtin_names()) {
    policy::Policy candidate = policy::load(name, choice);
    const Reliance reliance = reliance_on(candidate, evidence);
    if (reliance == Reliance::none) continue;
    chosen = std::move(candidate);
    if (++matches > 1 || reliance == Reliance::partial) allow_any_rocm_library(chosen);
  }
  if (evidence.holds_runtime) {
    chosen.name = "bundled";
    chosen.groups.push_back({std::string(policy::group::kRocm), chosen.name, policy::Action::vendor});
  }
  if (!evidence.uses_rocm)
    chosen.groups.push_back({std::string(policy::group::kCuda), "not for ROCm", policy::Action::external});
  return chosen;
}

/// The folders that a file's search path leads to, from the site folder.
Strings list_searched_folders(const scan::Node& node) {
  Strings folders;
  for (const std::string& entry : node.binary->search_path()) {
    const std::string text = io::replace_all(entry, "${ORIGIN}", "$ORIGIN");
    if (text.starts_with("$ORIGIN/"))
      folders.push_back(io::normal_path(io::join_path(io::parent_of(node.location.path), text.substr(8))));
  }
  return folders;
}

/// Whether the file lies in another distribution's package, and searches a folder of it that the wheel lacks.
bool searches_shared_package(const archive::Artifact& artifact, const scan::Node& node) {
  const std::string top = node.location.path.substr(0, node.location.path.find('/'));
  const auto holds = [&](const std::string& path) {
    return std::ranges::any_of(artifact.members, [&](const archive::Member& member) {
      return io::is_within(path, artifact.installed_path(member.path));
    });
  };
  return !holds(top + "/__init__.py") &&
         std::ranges::any_of(list_searched_folders(node), [&](const std::string& folder) {
           return io::is_within(top, folder) && !holds(folder);
         });
}

/// The requirement that a library comes with, going by its name or by where its user searches; else "".
std::string find_required_provider(const archive::Artifact& artifact, const Evidence& evidence,
                                   const scan::Node& user, const std::string& library) {
  Strings hints;
  for (const std::string& folder : list_searched_folders(user)) {
    const std::string top = folder.substr(0, folder.find_first_of("/."));
    if (!top.empty() && !io::is_within(top, user.location.path)) hints.push_back(top);
  }
  hints.push_back(policy::stem_of(library));
  const bool is_add_on = searches_shared_package(artifact, user);
  if (is_add_on) append(hints, {user.location.path.substr(0, user.location.path.find('/')), artifact.name()});
  for (const policy::Requirement& requirement : evidence.requirements) {
    const std::string name = requirement.name + "-";
    for (const std::string& hint : hints) {
      // "nvidia" stands for nvidia-cublas, and "mkl_rt" for mkl.
      const std::string start = io::project_name(hint) + "-";
      if (name.starts_with(start) || start.starts_with(name)) return requirement.name;
    }
  }
  const auto first = std::ranges::find_if_not(evidence.requirements, &policy::Requirement::is_optional);
  return is_add_on && first != evidence.requirements.end() ? first->name : "";
}

policy::Policy infer_policy(const archive::Artifact& artifact, scan::Scanner& scanner,
                            const api::PolicyChoice& choice) {
  const policy::Policy plain = policy::load("bundled", choice);
  const scan::Graph graph = scanner.scan(plain);
  const Evidence evidence = gather_evidence(plain, graph);
  policy::Policy policy = choose_by_evidence(evidence, choice);
  policy.trusts_load_order = true;
  graph.for_each_shipped_edge([&](const scan::Node& node, const scan::Edge& edge) {
    const policy::Decision decision = policy.decide({edge.need.name});
    if (edge.target || edge.decision.action != policy::Action::vendor ||
        decision.cause != policy::Cause::no_rule)
      return;
    const std::string provider = find_required_provider(artifact, evidence, node, edge.need.name);
    if (!provider.empty())
      policy.rules.push_back({.pattern = edge.need.name,
                              .origin = "assumed of its requirement " + provider,
                              .action = policy::Action::external,
                              .assumed_from = provider});
  });
  return policy;
}

/// An application that someone has bundled.
bool holds_rocm_library(const archive::Artifact& artifact, const policy::Policy& policy) {
  const bool is_application =
      has(std::array{archive::Kind::folder, archive::Kind::tar, archive::Kind::zip}, artifact.kind);
  return is_application && std::ranges::any_of(artifact.members, [&](const archive::Member& member) {
           const std::string name = io::lower(io::file_name(member.path));
           return member.type != archive::Member::Type::folder &&
                  io::matches_any({"lib*.so", "lib*.so.*", "*.dll"}, name) && policy.is_rocm(name);
         });
}

bool overrides_record(const api::PolicyChoice& choice) {
  return !choice.names.empty() && !choice.yields_to_record;
}

bool has_portable_tag(const archive::Artifact& artifact) {
  return artifact.wheel && std::ranges::any_of(artifact.wheel->name.platforms, [](const std::string& tag) {
           return policy::parse_platform_tag(tag).is_portable();
         });
}

}  // namespace

policy::Policy load_judging_policy(const std::optional<scan::Manifest>& manifest,
                                   const api::PolicyChoice& choice) {
  if (overrides_record(choice) && choice.names.size() > 1)
    refuse("this command takes one --policy. Name the one to judge by");
  if (manifest && !overrides_record(choice)) return amend(scan::recorded_policy(*manifest), choice);
  return policy::load(choice.names.empty() ? "bundled" : choice.names[0], choice);
}

JudgingPolicy choose_judging_policy(const archive::Artifact& artifact,
                                    const std::optional<scan::Manifest>& manifest,
                                    const policy::Policy& loaded, const api::Inputs& inputs,
                                    scan::InstalledProviders& providers, bool is_finished) {
  const api::PolicyChoice& choice = inputs.policy;
  JudgingPolicy chosen{.policy = loaded};
  chosen.is_inferred =
      !manifest && choice.names.empty() &&
      (is_finished || has_portable_tag(artifact) || holds_rocm_library(artifact, chosen.policy));
  chosen.is_finished = is_finished || chosen.is_inferred || (manifest && !overrides_record(choice));
  // A repair has recorded what it borrowed, so its lenders need not be installed here.
  const bool borrows = !choice.borrow_from.empty() && !(manifest && chosen.is_finished);
  if (!chosen.is_inferred && !borrows) return chosen;
  scan::Scanner scanner(artifact, search_as(Viewpoint::user_of_any_host, {inputs.search}));
  if (chosen.is_inferred) chosen.policy = infer_policy(artifact, scanner, choice);
  const auto scan = [&](const policy::Policy& policy) { return scanner.scan(policy); };
  if (borrows) providers.scan_borrowing(chosen.policy, scan, scan::InstalledProviders::Scope::named);
  return chosen;
}

}  // namespace rocwheel::audit
