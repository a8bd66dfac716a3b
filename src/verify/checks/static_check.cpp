#include "audit/findings.hpp"
#include "verify/checks/checks.hpp"

namespace rocwheel::verify {

Check check_static(const InstalledArtifact& installed) {
  const archive::Artifact& artifact = installed.artifact;
  audit::Examination examination =
      audit::examination_as(audit::Viewpoint::user, artifact, installed.graph, installed.policy);
  examination.gpus = installed.options.gpus;
  examination.symbols = scan::check_symbols(installed.graph, installed.policy);
  examination.jobs = installed.options.scan.jobs;
  for (const archive::Artifact& part : installed.parts) examination.packages.push_back(&part);
  Strings problems;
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
