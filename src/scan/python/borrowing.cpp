#include "scan/python/borrowing.hpp"

#include "io/log.hpp"
#include "policy/releases.hpp"
#include "policy/requirement.hpp"
#include "scan/manifest.hpp"
#include "scan/python/interpreter.hpp"

namespace rocwheel::scan {
namespace {

using policy::Action;

/// Whether the policy leaves it open where this library comes from.
bool may_borrow(const policy::Policy& policy, const Graph& graph, const Edge& edge) {
  const policy::Decision& decision = edge.decision;
  if (edge.target ? graph.target_of(edge)->is_own() : !edge.required) return false;
  const auto rules_on_it = [&](const policy::Rule& rule) {
    return rule.action && policy.covers(rule.pattern, {edge.need.name});
  };
  if (std::ranges::any_of(policy.rules, rules_on_it)) return false;
  return decision.action == Action::vendor ||
         (!decision.provider.empty() && policy.providers.at(decision.provider).uses_host());
}

/// The vendored ROCm libraries, and all that comes along for them.
std::set<NodeId> list_bundled_rocm(const Graph& graph) {
  const auto is_bundled_rocm = [](const Node& node) { return node.is_vendored() && node.decision.is_rocm(); };
  return graph.shipped_from(graph.ids_where(is_bundled_rocm));
}

/// The names that could be borrowed. Only the user's word takes ROCm out of a policy that bundles it.
Strings list_borrowable(const policy::Policy& policy, const Graph& graph, bool is_users_word) {
  const std::set<NodeId> bundled = is_users_word ? std::set<NodeId>{} : list_bundled_rocm(graph);
  Strings names;
  for (const Node& node : graph.nodes) {
    if (!node.shipped || bundled.contains(node.id)) continue;
    for (const Edge& edge : node.edges) {
      const bool is_bundled_rocm = edge.decision.is_rocm() && edge.decision.action == Action::vendor;
      if ((is_users_word || !is_bundled_rocm) && may_borrow(policy, graph, edge))
        add_once(names, edge.need.name);
    }
  }
  return names;
}

/// Of `wanted`, what the distribution has and no earlier loan has taken.
policy::Borrowing make_borrowing(const std::string& dist_info, const Strings& wanted,
                                 const std::vector<policy::Borrowing>& earlier) {
  const Distribution provider = read_distribution(this_machine(), dist_info);
  policy::Borrowing borrowing{.distribution = provider.name, .site = provider.site};
  for (const std::string& name : wanted) {
    if (std::ranges::any_of(earlier,
                            [&](const policy::Borrowing& other) { return has(other.libraries, name); }))
      continue;
    const std::optional<std::string> path = find_library_in(this_machine(), provider, name);
    if (!path) continue;
    borrowing.libraries.push_back(name);
    add_once(borrowing.folders, io::parent_of(*path));
    if (const std::string top = path->substr(0, path->find('/')); provider.packages.contains(top))
      borrowing.import = top;
  }
  return borrowing;
}

/// Whether a file that borrows from the provider imports one of `symbols`, and where the provider may be
/// installed.
std::pair<bool, Strings> find_unstable_use(const Graph& graph, const std::string& provider,
                                           const Strings& symbols) {
  bool is_used = false;
  Strings sites;
  for (const Node& node : graph.nodes) {
    bool borrows = false;
    for (const Edge& edge : node.edges) {
      if (!node.is_own() || edge.decision.provider != provider || graph.ships(edge)) continue;
      borrows = true;
      if (edge.target) append(sites, list_sites_around(this_machine(), graph.target_of(edge)->location.path));
    }
    is_used = is_used || (borrows && imports_any(*node.binary, symbols));
  }
  return {is_used, sites};
}

Strings list_required(const Graph& graph) {
  Strings names;
  for (const policy::Requirement& requirement : policy::parse_requirements(graph.requirements)) {
    if (!requirement.is_optional()) add_once(names, requirement.name);
  }
  return names;
}

}  // namespace

const std::map<std::string, std::string>& InstalledProviders::installed() {
  if (!installed_) installed_ = list_installed(this_machine(), list_site_folders(python_, wheel_));
  return *installed_;
}

std::vector<policy::Borrowing> InstalledProviders::list_borrowings(const policy::Policy& policy,
                                                                   const Graph& graph, Scope scope) {
  std::vector<policy::Borrowing> borrowings;
  for (const std::string& name : named_) {
    if (scope == Scope::required) break;
    const auto found = installed().find(io::project_name(name));
    if (found == installed().end()) {
      refuse(
          "--from {}: {} has no such distribution. Install it, or name its environment's interpreter with "
          "--python",
          name, python_.empty() ? "the Python on PATH" : python_);
    }
    policy::Borrowing borrowing =
        make_borrowing(found->second, list_borrowable(policy, graph, true), borrowings);
    borrowing.adds_requirement = true;
    borrowings.push_back(std::move(borrowing));
  }
  const Strings required = list_required(graph);
  if (scope == Scope::named || !policy.use_catalogue || required.empty()) return borrowings;
  const Strings wanted = list_borrowable(policy, graph, false);
  if (wanted.empty()) return borrowings;
  for (const std::string& name : required) {
    if (installed().contains(name))
      borrowings.push_back(make_borrowing(installed().at(name), wanted, borrowings));
  }
  return borrowings;
}

Graph InstalledProviders::scan_borrowing(policy::Policy& policy, const Scan& scan, Scope scope) {
  Graph graph = scan(policy);
  bool is_amended = false;
  for (const policy::Borrowing& borrowing : list_borrowings(policy, graph, scope)) {
    if (!borrowing.libraries.empty()) {
      policy = policy::borrow(policy, borrowing);
      is_amended = true;
    } else if (borrowing.adds_requirement && scope == Scope::named_and_required) {
      io::log_warning(fmt::format("--from {}: it has no library that would otherwise be vendored or missing",
                                  io::printable(borrowing.distribution)));
    }
  }
  return is_amended ? scan(policy) : graph;
}

void InstalledProviders::note_series(policy::Policy& policy, const Graph& graph) {
  for (auto& [key, provider] : policy.providers) {
    const std::optional<policy::Requirement> requirement = policy::parse_requirement(provider.requirement);
    if (!requirement || provider.unstable_symbols.empty()) continue;
    const auto [is_used, sites] = find_unstable_use(graph, key, provider.unstable_symbols);
    if (!is_used) continue;
    // The files that it links say more than the interpreter's environment does.
    std::map<std::string, std::string> found = list_installed(this_machine(), sites);
    if (!found.contains(requirement->name)) found = installed();
    if (found.contains(requirement->name)) {
      const std::string folder = io::file_name(found.at(requirement->name));
      provider.series = io::parse_version(folder.substr(folder.find('-') + 1));
      provider.series.resize(2);
    } else {
      io::log_warning(
          fmt::format("the wheel works only with the series of {0} that it was built on, and no {0} is "
                      "installed to tell which. "
                      "Name the build's interpreter with --python, or pin {0} in the wheel's requirements",
                      requirement->name));
    }
  }
}

std::map<std::string, std::string> InstalledProviders::find_owners(const Graph& graph,
                                                                   const std::string& own_name) {
  const Host& host = this_machine();
  std::map<std::string, std::string> files;  // By name; "" for a library that is missing.
  Strings sites;
  graph.for_each_shipped_edge([&](const Node&, const Edge& edge) {
    if (edge.decision.action != Action::vendor || edge.decision.is_rocm()) return;
    const Node* target = graph.target_of(edge);
    if (target == nullptr ? !edge.required : target->location.space != Space::host) return;
    const bool is_new = files.emplace(edge.need.name, target == nullptr ? "" : target->location.path).second;
    if (!is_new || target == nullptr) return;
    for (const std::string& site : list_sites_around(host, target->location.path)) add_once(sites, site);
  });
  std::map<std::string, std::string> candidates = list_installed(host, sites);
  if (std::ranges::any_of(files, [](const auto& file) { return file.second.empty(); }))
    candidates.insert(installed().begin(), installed().end());
  candidates.erase(io::project_name(own_name));
  std::erase_if(candidates,
                [](const auto& entry) { return io::matches_any(policy::releases().pip_names, entry.first); });

  std::map<std::string, std::string> owners;
  for (const auto& [key, dist_info] : candidates) {
    const Distribution distribution = read_distribution(host, dist_info);
    for (const auto& [name, file] : files) {
      const std::optional<std::string> path = find_library_in(host, distribution, name);
      if (path && (file.empty() || host.real_path(io::join_path(distribution.site, *path)) == file))
        owners.emplace(name, distribution.name);
    }
  }
  return owners;
}

std::vector<policy::Borrowing> InstalledProviders::list_undeclared(const policy::Policy& policy,
                                                                   const Graph& graph,
                                                                   const std::string& own_name) {
  for (const auto& [library, owner] : find_owners(graph, own_name)) {
    const std::string name = io::project_name(owner);
    if (installed().contains(name) && !has(list_required(graph), name)) add_once(named_, name);
  }
  return list_borrowings(policy, graph, Scope::named);
}

std::optional<policy::Policy> InstalledProviders::locate_shaken(const policy::Policy& policy) {
  std::optional<policy::Policy> located;
  for (const auto& [key, provider] : policy.providers) {
    if (key != policy::provider_key(provider.description)) continue;
    const auto found = installed().find(io::project_name(provider.description));
    if (found == installed().end()) continue;
    const std::string record = io::join_path(found->second, kManifestName);
    if (!this_machine().is_file(record)) continue;
    if (!was_shaken(parse_manifest(record, this_machine().open_file(record)->text()))) continue;
    if (!located) located = policy;
    for (const std::string& folder : provider.folders) {
      located->providers.at(key).installed_at.push_back(
          io::normal_path(io::join_path(io::parent_of(found->second), folder)));
    }
  }
  return located;
}

}  // namespace rocwheel::scan
