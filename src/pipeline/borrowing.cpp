#include "borrowing.hpp"

#include "io/project_name.hpp"
#include "policy/requirement.hpp"
#include "rocwheel/io/log.hpp"
#include "rocwheel/io/path.hpp"
#include "scan/interpreter.hpp"

namespace rocwheel::pipeline {
namespace {

using policy::Action;

/// Whether the policy leaves it open where this library comes from.
bool may_borrow(const policy::Policy& policy, const scan::Graph& graph, const scan::Edge& edge) {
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
std::set<scan::NodeId> list_bundled_rocm(const scan::Graph& graph) {
  std::set<scan::NodeId> files;
  for (scan::NodeId id = 0; id < graph.nodes.size(); ++id) {
    if (!graph.nodes[id].is_vendored() || !graph.nodes[id].decision.is_rocm() || files.contains(id)) continue;
    for (const scan::NodeId reached :
         graph.closure(id, [&](const scan::Edge& edge) { return graph.ships(edge); }))
      files.insert(reached);
  }
  return files;
}

/// The names that could be borrowed. Only the user's word takes ROCm out of a policy that bundles it.
Strings list_borrowable(const policy::Policy& policy, const scan::Graph& graph, bool is_users_word) {
  const std::set<scan::NodeId> bundled = is_users_word ? std::set<scan::NodeId>{} : list_bundled_rocm(graph);
  Strings names;
  for (scan::NodeId id = 0; id < graph.nodes.size(); ++id) {
    if (!graph.nodes[id].shipped || bundled.contains(id)) continue;
    for (const scan::Edge& edge : graph.nodes[id].edges) {
      const bool is_bundled_rocm = edge.decision.is_rocm() && edge.decision.action == Action::vendor;
      if ((is_users_word || !is_bundled_rocm) && may_borrow(policy, graph, edge))
        add_once(names, edge.need.name);
    }
  }
  return names;
}

/// Of `wanted`, what the distribution has and no earlier loan has taken.
policy::Loan make_loan(const std::string& dist_info, const Strings& wanted,
                       const std::vector<policy::Loan>& earlier) {
  const scan::Distribution lender = scan::read_distribution(scan::this_machine(), dist_info);
  policy::Loan loan{.distribution = lender.name, .site = lender.site};
  for (const std::string& name : wanted) {
    if (std::ranges::any_of(earlier, [&](const policy::Loan& other) { return has(other.libraries, name); }))
      continue;
    const std::optional<std::string> path = scan::find_library_in(scan::this_machine(), lender, name);
    if (!path) continue;
    loan.libraries.push_back(name);
    add_once(loan.folders, io::parent_of(*path));
    if (const std::string top = path->substr(0, path->find('/')); lender.packages.contains(top))
      loan.import = top;
  }
  return loan;
}

Strings list_required(const scan::Graph& graph) {
  Strings names;
  for (const std::string& line : graph.requirements) {
    const std::optional<policy::Requirement> requirement = policy::parse_requirement(line);
    if (requirement && !requirement->is_optional()) add_once(names, requirement->name);
  }
  return names;
}

}  // namespace

const std::map<std::string, std::string>& Lenders::installed() {
  if (!installed_)
    installed_ = scan::list_installed(scan::this_machine(), scan::list_site_folders(python_, wheel_));
  return *installed_;
}

std::vector<policy::Loan> Lenders::list_loans(const policy::Policy& policy, const scan::Graph& graph,
                                              Scope scope) {
  std::vector<policy::Loan> loans;
  for (const std::string& name : scope == Scope::required ? Strings{} : named_) {
    const auto found = installed().find(io::project_name(name));
    if (found == installed().end()) {
      refuse(
          "--from {}: {} has no such distribution. Install it, or name its environment's interpreter with "
          "--python",
          name, python_.empty() ? "the Python on PATH" : python_);
    }
    policy::Loan loan = make_loan(found->second, list_borrowable(policy, graph, true), loans);
    loan.adds_requirement = true;
    loans.push_back(std::move(loan));
  }
  const Strings required = list_required(graph);
  if (scope == Scope::named || !policy.use_catalogue || required.empty()) return loans;
  const Strings wanted = list_borrowable(policy, graph, false);
  for (const std::string& name : wanted.empty() ? Strings{} : required) {
    if (installed().contains(name)) loans.push_back(make_loan(installed().at(name), wanted, loans));
  }
  return loans;
}

scan::Graph Lenders::scan_borrowing(policy::Policy& policy, const Scan& scan, Scope scope) {
  scan::Graph graph = scan(policy);
  bool is_amended = false;
  for (const policy::Loan& loan : list_loans(policy, graph, scope)) {
    if (!loan.libraries.empty()) {
      policy = policy::borrow(policy, loan);
      is_amended = true;
    } else if (loan.adds_requirement && scope == Scope::named_and_required) {
      io::log_warning(fmt::format("--from {}: it has no library that would otherwise be vendored or missing",
                                  io::printable(loan.distribution)));
    }
  }
  return is_amended ? scan(policy) : graph;
}

std::map<std::string, std::string> Lenders::find_owners(const scan::Graph& graph,
                                                        const std::string& own_name) {
  const scan::Host& host = scan::this_machine();
  std::map<std::string, std::string> files;  // By name; "" for a library that is missing.
  Strings sites;
  graph.for_each_shipped_edge([&](const scan::Node&, const scan::Edge& edge) {
    if (edge.decision.action != Action::vendor || edge.decision.is_rocm()) return;
    const scan::Node* target = graph.target_of(edge);
    if (target == nullptr ? !edge.required : target->location.space != scan::Space::host) return;
    const bool is_new = files.emplace(edge.need.name, target == nullptr ? "" : target->location.path).second;
    if (!is_new || target == nullptr) return;
    for (const std::string& site : scan::list_sites_around(host, target->location.path))
      add_once(sites, site);
  });
  std::map<std::string, std::string> candidates = scan::list_installed(host, sites);
  if (std::ranges::any_of(files, [](const auto& file) { return file.second.empty(); }))
    candidates.insert(installed().begin(), installed().end());
  candidates.erase(io::project_name(own_name));

  std::map<std::string, std::string> owners;
  for (const auto& [key, dist_info] : candidates) {
    const scan::Distribution distribution = scan::read_distribution(host, dist_info);
    for (const auto& [name, file] : files) {
      const std::optional<std::string> path = scan::find_library_in(host, distribution, name);
      if (path && (file.empty() || host.real_path(io::join_path(distribution.site, *path)) == file))
        owners.emplace(name, distribution.name);
    }
  }
  return owners;
}

}  // namespace rocwheel::pipeline
