#include <map>
#include <set>

#include "checks.hpp"
#include "policy/lending.hpp"
#include "rocwheel/policy/releases.hpp"

namespace rocwheel::audit {
namespace {

namespace code = policy::code;
using policy::Action;
using scan::Edge;
using scan::Node;

/// All who ask for one name, so that it is reported once.
struct Demand {
  const Edge* edge = nullptr;
  Strings askers, searched;
};
using Demands = std::map<std::string, Demand>;

void add(Demands& demands, const Node& node, const Edge& edge) {
  Demand& demand = demands[edge.need.name];
  demand.edge = &edge;
  const bool hidden = edge.need.link == scan::Link::dlopen;
  add_once(demand.askers, hidden
                              ? fmt::format("{} (which opens it at run time {})", node.label(), edge.purpose)
                              : node.label());
  for (const std::string& place : edge.searched) add_once(demand.searched, "searched " + place);
}

std::string advise_on_missing(const Examination& subject, const std::string& name) {
  if (const std::string borrowing = advise_borrowing(subject, name); !borrowing.empty()) return borrowing;
  if (subject.question != Question::finished) {
    return fmt::format("{}. Or name its folder with {}, or leave it outside with --exclude",
                       advise_install(subject.policy, name),
                       subject.policy.is_rocm(name) ? "--rocm-path" : "--add-path");
  }
  return fmt::format(
      "Vendor it with rocwheel repair. If another distribution has it, borrow it with --from; if users "
      "install it themselves, allow it with --exclude (the policy \"{}\" does not)",
      subject.policy.name);
}

void report_missing(const Examination& subject, const std::string& name, const Demand& demand,
                    Findings& findings) {
  const Edge& edge = *demand.edge;
  const std::string askers = io::abridge(demand.askers, 3);
  const bool may_be_absent =
      edge.decision.action == Action::external ||
      (subject.question == Question::needs &&
       (subject.policy.is_rocm(name) || !policy::policy_lending(subject.policy, name).empty()));
  if (may_be_absent) {
    if (subject.ignores_host) return;
    findings.push_back({code::kNotInstalled, name,
                        fmt::format("{} is not on this machine, so its dependencies are not listed", name),
                        advise_install(subject.policy, name)});
  } else if (edge.decision.action != Action::vendor) {
    return;
  } else if (subject.question != Question::finished) {
    findings.push_back({code::kMissingLibrary, name,
                        fmt::format("{} was not found; needed by {}", name, askers),
                        advise_on_missing(subject, name), demand.searched});
  } else {
    const std::string_view state =
        edge.out_of_reach ? "is in the artifact, but no search path leads to it" : "is not in the artifact";
    findings.push_back(
        {code::kMissingLibrary, name, fmt::format("{} {}; needed by {}", name, state, askers),
         edge.out_of_reach ? "rocwheel repair writes the search path" : advise_on_missing(subject, name)});
  }
}

/// The files that the loader brings in for an extension module or a program, with no code run before it.
std::set<const Node*> list_linked_by_entry_points(const scan::Graph& graph) {
  std::set<const Node*> files;
  for (scan::NodeId root = 0; root < graph.nodes.size(); ++root) {
    const Node& node = graph.nodes[root];
    if (!node.is_own() || (node.module.empty() && !node.binary->is_program)) continue;
    for (const scan::NodeId id :
         graph.closure(root, [](const Edge& edge) { return edge.need.link == scan::Link::needed; }))
      files.insert(&graph.nodes[id]);
  }
  return files;
}

/// Whether the artifact's own code could load this library ahead of the file that links it.
bool may_be_loaded_first(const Examination& subject, const Node& asker, const Edge& edge) {
  if (!list_linked_by_entry_points(subject.graph).contains(&asker)) return true;
  const std::string stem = policy::stem_of(edge.need.name);
  return std::ranges::any_of(subject.artifact.members, [&](const archive::Member& member) {
    if (!member.path.ends_with(".py")) return false;
    const std::string source = io::lower(member.content->text());
    return io::contains(source, stem) &&
           (io::contains(source, "cdll") || io::contains(source, "load_library"));
  });
}

void check_edges(const Examination& subject, Findings& findings) {
  const scan::Graph& graph = subject.graph;
  Demands missing, forbidden, unreachable;
  graph.for_each_shipped_edge([&](const Node& node, const Edge& edge) {
    const std::string& name = edge.need.name;
    const Node* target = graph.target_of(edge);
    if (edge.decision.action == Action::forbidden && (edge.required || target != nullptr)) {
      add(forbidden, node, edge);
    } else if (edge.decision.action == Action::drop) {
      findings.push_back({code::kLinksLibpython, node.label(),
                          fmt::format("{} links {}, which not every Python has", node.label(), name),
                          "Do not link it. rocwheel repair drops the entry"});
    } else if (target == nullptr && edge.required) {
      add(missing, node, edge);
    } else if (edge.out_of_reach && target != nullptr && edge.required) {
      const bool fails = subject.policy.trusts_load_order && !may_be_loaded_first(subject, node, edge);
      add(fails ? missing : unreachable, node, edge);
    }
    if (!edge.rival.empty() && target != nullptr && graph.ships(edge)) {
      findings.push_back({code::kAmbiguousLibrary, name,
                          fmt::format("{} binds {} to {} or to {}, depending on what is imported first",
                                      node.label(), name, target->location.path, edge.rival),
                          "Link every module against the same copy, or give the two different SONAMEs"});
    }
    if (!edge.shadowed.empty() && target != nullptr && graph.ships(edge)) {
      findings.push_back({code::kShadowedLibrary, name,
                          fmt::format("LD_LIBRARY_PATH gives {} the file {}, and hides {} on its RUNPATH",
                                      node.label(), target->location.path, edge.shadowed),
                          "Unset LD_LIBRARY_PATH if the other copy is the one to ship"});
    }
  });
  for (const auto& [name, demand] : missing) report_missing(subject, name, demand, findings);
  for (const auto& [name, demand] : forbidden) {
    const bool cuda = demand.edge->decision.group == policy::group::kCuda;
    findings.push_back(
        {cuda ? code::kCudaInRocm : code::kForbiddenLibrary, name,
         fmt::format("{} is {} ({}); needed by {}", name, cuda ? "a CUDA library" : "forbidden",
                     demand.edge->decision.rule, io::abridge(demand.askers, 3)),
         cuda ? "Take that file from the ROCm build. For HIP built for NVIDIA, use --policy hip-nvidia"
              : "Build without it, or change the policy"});
  }
  for (const auto& [name, demand] : unreachable) {
    findings.push_back({code::kUnreachableLibrary, name,
                        fmt::format("{} is in the artifact, but no search path leads to it from {}", name,
                                    io::abridge(demand.askers, 3)),
                        "rocwheel repair writes the search path"});
  }
}

void check_mentions(const Examination& subject, Findings& findings) {
  for (const Node& node : subject.graph.nodes) {
    Strings names = node.mentions;
    std::erase_if(names, [&](const std::string& name) {
      return subject.policy.decide({name}).action != Action::vendor;
    });
    if (names.empty() || subject.graph.is_left_alone(node)) continue;
    findings.push_back(
        {code::kUnbundledDlopen, node.label(),
         fmt::format("{} may open {} at run time, which would come from the user's machine", node.label(),
                     io::abridge(names, 4)),
         fmt::format("Vendor it with --include {0}, or leave it outside on purpose with --exclude {0}",
                     policy::stem_of(names[0]))});
  }
}

void check_symbols(const Examination& subject, Findings& findings) {
  for (const scan::Unresolved& entry : subject.symbols.symbols) {
    const std::string& label = subject.graph.nodes[entry.node].label();
    const std::string where = entry.library.empty() ? "that nothing defines"
                                                    : fmt::format("that {} does not export", entry.library);
    findings.push_back(
        {code::kUndefinedSymbol, label,
         fmt::format("{} uses {} {}: {}", label, io::count_of(entry.names.size(), "symbol"), where,
                     io::abridge(entry.names, 5)),
         "Compile in the code that defines them, or link a version of the library that has them"});
  }
  for (const scan::Unresolved& entry : subject.symbols.versions) {
    findings.push_back(
        {code::kMissingVersion, entry.library,
         fmt::format("{} needs {} of {}, and the copy that is shipped is too old to have it",
                     subject.graph.nodes[entry.node].label(), io::abridge(entry.names, 3), entry.library),
         "Name the folder of a newer copy with --add-path"});
  }
}

void check_patterns(const Examination& subject, Findings& findings) {
  for (const policy::Rule& rule : subject.policy.rules) {
    const bool from_user = rule.from_flag || has(subject.policy.include, rule.pattern);
    if (!from_user || rule.pattern == "*" || subject.question == Question::finished) continue;
    bool used = false;
    Strings names;
    for (const Node& node : subject.graph.nodes) {
      used = used || subject.policy.covers(rule.pattern, {node.name, node.location.path});
      for (const Edge& edge : node.edges) {
        used = used || subject.policy.covers(rule.pattern, {edge.need.name});
        names.push_back(io::contains(rule.pattern, ".") ? edge.need.name : policy::stem_of(edge.need.name));
      }
    }
    // To exclude a library also allows it to be opened at run time.
    for (const Node& node : subject.graph.nodes) {
      if (used || !node.shipped || rule.action != Action::external) continue;
      used = std::ranges::any_of(node.binary->library_names(), [&](const std::string& name) {
        return subject.policy.covers(rule.pattern, {name});
      });
    }
    if (used) continue;
    findings.push_back({code::kUnusedPattern, rule.pattern,
                        fmt::format("{} {} matches no library{}", rule.from_flag ? rule.origin : "include",
                                    rule.pattern, io::did_you_mean(rule.pattern, names)),
                        "Give a stem, a file name or a glob. rocwheel audit lists the libraries"});
  }
}

}  // namespace

std::string advise_install(const policy::Policy& policy, const std::string& name) {
  const policy::Library* library = policy.find_library(name);
  if (const std::string lender = policy::policy_lending(policy, name); !lender.empty())
    return "Install " + lender;
  if (library == nullptr || (library->package.empty() && library->pip.empty())) return "Install it";
  const std::vector<unsigned> majors = scan::majors_of(*library, name);
  const std::string release = majors.size() == 1 ? policy::releases().describe_hip_major(majors[0]) : "ROCm";
  if (policy::is_windows_name(name)) return "Install AMD's HIP SDK for Windows and set HIP_PATH";
  if (library->package.empty())
    return fmt::format("Install {} from {}'s pip packages", library->pip, release);
  return fmt::format("Install {}'s package {}{}", release, library->package,
                     library->pip.empty() ? "" : " (with pip, " + library->pip + ")");
}

void check_dependencies(const Examination& subject, Findings& findings) {
  check_edges(subject, findings);
  check_mentions(subject, findings);
  check_symbols(subject, findings);
  check_patterns(subject, findings);
}

}  // namespace rocwheel::audit
