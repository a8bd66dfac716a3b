#include "audit/findings.hpp"
#include "scan/python/borrowing.hpp"
#include "verify/checks/checks.hpp"

namespace rocwheel::verify {
namespace {

/// The exports that the artifact borrows from an installed package, and that shaking took from that.
Strings list_lost_borrowings(const InstalledArtifact& installed) {
  const std::optional<policy::Policy> policy =
      scan::InstalledProviders({}, installed.options.python, installed.artifact)
          .locate_shaken(installed.policy);
  if (!policy) return {};
  const scan::Options search =
      audit::search_as(audit::Viewpoint::user_with_this_host, installed.options.scan);
  const scan::Graph graph = scan::Scanner(installed.artifact, search).scan(*policy);
  Strings problems;
  for (const scan::Unresolved& entry : scan::check_symbols(graph, *policy).symbols) {
    for (const std::string& name : entry.removed) {
      problems.push_back(io::printable(fmt::format(
          "{0} uses {1}, which --shake removed from the package that it borrows from. Repair that again with "
          "--keep-symbol {1} [{2}]",
          graph.nodes[entry.node].label(), name, policy::code::kUndefinedSymbol.name)));
    }
  }
  return problems;
}

}  // namespace

Check check_static(const InstalledArtifact& installed) {
  const archive::Artifact& artifact = installed.artifact;
  audit::Examination examination =
      audit::examination_as(audit::Viewpoint::user, artifact, installed.graph, installed.policy);
  examination.gpus = installed.options.gpus;
  examination.symbols = scan::check_symbols(installed.graph, installed.policy);
  examination.jobs = installed.options.scan.jobs;
  for (const archive::Artifact& part : installed.parts) examination.packages.push_back(&part);
  Strings problems = list_lost_borrowings(installed);
  std::string assumptions;
  for (const audit::Finding& finding : audit::examine(examination)) {
    const std::string line = fmt::format("{} [{}]", io::printable(finding.message), finding.code.name);
    if (finding.is_error()) problems.push_back(line);
    if (has(policy::code::kAssumptions, finding.code)) assumptions += "\n" + line;
  }
  if (!problems.empty()) return failed(Kind::static_check, io::join(problems, "\n"));

  const auto binaries =
      static_cast<std::size_t>(std::ranges::count(installed.graph.nodes, true, &scan::Node::shipped));
  std::string detail = fmt::format("every need of {} is met inside or allowed outside",
                                   io::count_of(binaries, "binary", "binaries"));
  if (!artifact.wheel) return passed(Kind::static_check, detail + assumptions);
  detail += "; RECORD, tags and zip records are right";
  // It installs and works, so this is said and not held against it.
  for (const archive::Artifact& part : installed.parts) {
    if (const std::string reason = audit::explain_refused_ratio(part); !reason.empty())
      detail += "; but " + reason;
  }
  return passed(Kind::static_check, detail + assumptions);
}

}  // namespace rocwheel::verify
