#include "checks.hpp"

namespace rocwheel::audit {

std::string Finding::text() const {
  std::string result = fmt::format("{} [{}]", io::printable(message), code.name);
  for (const std::string& line : details) result += "\n    " + io::printable(line);
  return fix.empty() ? result : fmt::format("{}\n  fix: {}", result, io::printable(fix));
}

Findings examine(const Examination& subject) {
  Findings findings;
  check_dependencies(subject, findings);
  check_targets(subject, findings);
  check_rocm(subject, findings);
  check_coexistence(subject, findings);
  check_files(subject, findings);
  std::erase_if(findings, [&](const Finding& finding) {
    return subject.policy.silences(finding.code.name, finding.subject);
  });
  std::ranges::stable_sort(findings, {}, [](const Finding& finding) { return finding.code.severity; });
  return findings;
}

}  // namespace rocwheel::audit
