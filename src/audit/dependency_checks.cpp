
#include "audit/checks.hpp"
#include "policy/borrowing.hpp"
#include "policy/releases.hpp"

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

std::string advise_on_missing(const Examination& examination, const std::string& name) {
  if (const std::string borrowing = advise_borrowing(examination, name); !borrowing.empty()) return borrowing;
  if (examination.question != Question::finished) {
    return fmt::format("{}. Or name its folder with {}, or leave it outside with --exclude",
                       advise_install(examination.policy, name),
                       examination.policy.is_rocm(name) ? "--rocm-path" : "--add-path");
  }
  return fmt::format(
      "Vendor it with rocwheel repair. If another distribution has it, borrow it with --from; if users "
      "install it themselves, allow it with --exclude (the policy \"{}\" does not)",
      examination.policy.name);
}

void report_missing(const Examination& examination, const std::string& name, const Demand& demand,
                    Findings& findings) {
  const Edge& edge = *demand.edge;
  const std::string askers = io::abridge(demand.askers, 3);
  const bool may_be_absent =
      edge.decision.action == Action::external ||
      (examination.question == Question::needs &&
       (examination.policy.is_rocm(name) || !policy::policy_providing(examination.policy, name).empty()));
  if (may_be_absent) {
    if (examination.ignores_host) return;
    findings.push_back({code::kNotInstalled, name,
                        fmt::format("{} is not on this machine, so its dependencies are not listed", name),
                        advise_install(examination.policy, name)});
  } else if (edge.decision.action != Action::vendor) {
    return;
  } else if (examination.question != Question::finished) {
    findings.push_back({code::kMissingLibrary, name,
                        fmt::format("{} was not found; needed by {}", name, askers),
                        advise_on_missing(examination, name), demand.searched});
  } else {
    const std::string_view state =
        edge.out_of_reach ? "is in the artifact, but no search path leads to it" : "is not in the artifact";
    findings.push_back({code::kMissingLibrary, name, fmt::format("{} {}; needed by {}", name, state, askers),
                        edge.out_of_reach ? "rocwheel repair writes the search path"
                                          : advise_on_missing(examination, name)});
  }
}

/// Whether none of the artifact's code can run before a user has the loader open this file.
bool is_opened_with_no_code_before(const archive::Artifact& artifact, const Node& entry) {
  if (entry.module.empty()) return entry.binary->is_program;
  const std::string name = io::split(entry.module, ".").back();
  const auto is_code = [](const std::string& line) {
    return !io::trim(line).empty() && !io::trim(line).starts_with('#');
  };
  return std::ranges::none_of(artifact.members, [&](const archive::Member& member) {
    if (!io::matches_any({"*.py", "*.pth"}, member.path)) return false;
    const std::string source = member.content->text();
    const bool is_above = io::file_name(member.path) == "__init__.py" &&
                          io::is_within(io::parent_of(member.path), entry.member);
    if (is_above || member.path.ends_with(".pth"))
      return std::ranges::any_of(io::words(source, "\r\n"), is_code);
    return io::contains(source, name);  // It may be the module that users import in its place.
  });
}

/// Whether it is certain that nothing loads a library ahead of `asker`. Short of that, only a run can tell.
bool is_linked_at_once(const Examination& examination, const Node& asker) {
  const scan::Graph& graph = examination.graph;
  const auto is_linked = [](const Edge& edge) { return edge.need.link == scan::Link::needed; };
  for (const Node& entry : graph.nodes) {
    if (!entry.is_own() || (entry.module.empty() && !entry.binary->is_program)) continue;
    const bool brings_it = has(graph.closure(entry.id, is_linked), asker.id);
    if (brings_it && is_opened_with_no_code_before(examination.artifact, entry)) return true;
  }
  return false;
}

void report_assumptions(const Examination& examination, const Demands& unreachable, const Demands& assumed,
                        Findings& findings) {
  const bool is_assumed = examination.question == Question::finished;
  for (const auto& [name, demand] : unreachable) {
    findings.push_back(
        {code::kUnreachableLibrary, name,
         fmt::format("{} is in the artifact, but no search path leads to it from {}{}", name,
                     io::abridge(demand.askers, 3),
                     is_assumed ? ". It is assumed that the artifact's code loads it first" : ""),
         is_assumed ? "rocwheel verify tries that, and loaded_first in a policy states it. rocwheel repair "
                      "writes the search path"
                    : "rocwheel repair writes the search path"});
  }
  for (const auto& [name, demand] : assumed) {
    const std::string& requirement = demand.edge->decision.assumed_from;
    findings.push_back({code::kAssumedProvider, name,
                        fmt::format("{} is not in the artifact; needed by {}. It is assumed to come with the "
                                    "requirement {}, going by names alone",
                                    name, io::abridge(demand.askers, 3), requirement),
                        fmt::format("rocwheel verify --install-requirements tries that. --from {}, --exclude "
                                    "or a provider in a policy states it",
                                    io::shell_word(requirement))});
  }
}

void check_edges(const Examination& examination, Findings& findings) {
  const scan::Graph& graph = examination.graph;
  Demands missing, forbidden, unreachable, assumed;
  graph.for_each_shipped_edge([&](const Node& node, const Edge& edge) {
    const std::string& name = edge.need.name;
    const Node* target = graph.target_of(edge);
    if (edge.decision.action == Action::forbidden && (edge.required || target != nullptr)) {
      add(forbidden, node, edge);
    } else if (edge.decision.action == Action::drop) {
      findings.push_back({code::kLinksLibpython, node.label(),
                          fmt::format("{} links {}, which not every Python has", node.label(), name),
                          "Do not link it. rocwheel repair drops the entry"});
    } else if (!edge.decision.assumed_from.empty() && edge.required && !graph.ships(edge)) {
      add(assumed, node, edge);
    } else if (target == nullptr && edge.required) {
      add(missing, node, edge);
    } else if (edge.out_of_reach && target != nullptr && edge.required &&
               !examination.policy.is_loaded_first(name)) {
      const bool fails = examination.policy.trusts_load_order && is_linked_at_once(examination, node);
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
  for (const auto& [name, demand] : missing) report_missing(examination, name, demand, findings);
  for (const auto& [name, demand] : forbidden) {
    const bool cuda = demand.edge->decision.group == policy::group::kCuda;
    findings.push_back(
        {cuda ? code::kCudaInRocm : code::kForbiddenLibrary, name,
         fmt::format("{} is {} ({}); needed by {}", name, cuda ? "a CUDA library" : "forbidden",
                     demand.edge->decision.rule, io::abridge(demand.askers, 3)),
         cuda ? "Take that file from the ROCm build. For HIP built for NVIDIA, use --policy hip-nvidia"
              : "Build without it, or change the policy"});
  }
  report_assumptions(examination, unreachable, assumed, findings);
}

void check_mentions(const Examination& examination, Findings& findings) {
  for (const Node& node : examination.graph.nodes) {
    const Strings names = list_where(node.mentions, [&](const std::string& name) {
      return examination.policy.decide({name}).action == Action::vendor;
    });
    if (names.empty() || examination.graph.is_left_alone(node)) continue;
    findings.push_back(
        {code::kUnbundledDlopen, node.label(),
         fmt::format("{} may open {} at run time, which would come from the user's machine", node.label(),
                     io::abridge(names, 4)),
         fmt::format("Vendor it with --include {0}, or leave it outside on purpose with --exclude {0}",
                     io::shell_word(policy::stem_of(names[0])))});
  }
}

std::string advise_on_symbols(const policy::Policy& policy, const scan::Unresolved& entry) {
  if (!entry.removed.empty()) {
    return fmt::format(
        "If the package that it borrows from was shaken, repair that again with --keep-symbol {}",
        io::abridge(entry.removed, 5));
  }
  Strings flags;
  for (const auto& [key, library] : policy.catalogue) {
    const auto is_its = [&, &globs = library.symbols](const std::string& name) {
      return io::matches_any(globs, name);
    };
    if (entry.library.empty() && std::ranges::any_of(entry.names, is_its))
      flags.push_back(fmt::format("lib{0} (-l{0})", key));
  }
  if (flags.empty())
    return "Compile in the code that defines them, or link a version of the library that has them";
  return fmt::format("Link it with {}, from a ROCm that has them", io::join(flags, " and "));
}

void check_symbols(const Examination& examination, Findings& findings) {
  for (const scan::Unresolved& entry : examination.symbols.symbols) {
    const std::string& label = examination.graph.nodes[entry.node].label();
    const std::string where = entry.library.empty() ? "that nothing defines"
                                                    : fmt::format("that {} does not export", entry.library);
    findings.push_back({code::kUndefinedSymbol, label,
                        fmt::format("{} uses {} {}: {}", label, io::count_of(entry.names.size(), "symbol"),
                                    where, io::abridge(entry.names, 5)),
                        advise_on_symbols(examination.policy, entry)});
  }
  for (const scan::Unresolved& entry : examination.symbols.versions) {
    findings.push_back(
        {code::kMissingVersion, entry.library,
         fmt::format("{} needs {} of {}, and the copy that is shipped is too old to have it",
                     examination.graph.nodes[entry.node].label(), io::abridge(entry.names, 3), entry.library),
         "Name the folder of a newer copy with --add-path"});
  }
}

}  // namespace

std::string advise_install(const policy::Policy& policy, const std::string& name) {
  const policy::Library* library = policy.find_library(name);
  if (const std::string provider = policy::policy_providing(policy, name); !provider.empty())
    return "Install " + provider;
  if (library == nullptr || (library->package.empty() && library->pip.empty())) return "Install it";
  const std::vector<unsigned> majors = scan::majors_of(*library, name);
  const std::string release = majors.size() == 1 ? policy::releases().describe_hip_major(majors[0]) : "ROCm";
  if (policy::is_windows_name(name)) return "Install AMD's HIP SDK for Windows and set HIP_PATH";
  if (library->package.empty())
    return fmt::format("Install {} from {}'s pip packages", library->pip, release);
  return fmt::format("Install {}'s package {}{}", release, library->package,
                     library->pip.empty() ? "" : " (with pip, " + library->pip + ")");
}

void check_dependencies(const Examination& examination, Findings& findings) {
  check_edges(examination, findings);
  check_mentions(examination, findings);
  check_symbols(examination, findings);
}

}  // namespace rocwheel::audit
