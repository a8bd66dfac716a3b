#include "checks.hpp"

namespace rocwheel::audit {

std::string Finding::text() const {
  std::string result = fmt::format("{} [{}]", message, code.name);
  for (const std::string& line : details) result += "\n    " + line;
  return fix.empty() ? result : fmt::format("{}\n  fix: {}", result, fix);
}

Findings examine(const Examination& subject) {
  Findings findings;
  check_dependencies(subject, findings);
  check_rocm(subject, findings);
  check_files(subject, findings);
  std::erase_if(findings, [&](const Finding& finding) {
    return subject.policy.silences(finding.code.name, finding.subject);
  });
  std::ranges::stable_sort(findings, {}, [](const Finding& finding) { return finding.code.severity; });
  return findings;
}

}  // namespace rocwheel::audit
