#include <set>

#include "checks.hpp"

namespace rocwheel::audit {
namespace {

/// Findings that differ only in the member which they are about become one.
Findings merge_alike(const Findings& findings, const archive::Artifact& artifact) {
  std::set<std::string_view> members;
  for (const archive::Member& member : artifact.members) members.insert(member.path);
  Findings merged;
  std::map<std::tuple<std::string_view, std::string, std::string>, std::size_t> places;
  for (const Finding& finding : findings) {
    const std::string member = members.contains(finding.subject) ? finding.subject : "";
    const std::string cause = member.empty() ? finding.message : io::replace_all(finding.message, member, "");
    const auto [place, is_new] = places.try_emplace({finding.code.name, cause, finding.fix}, merged.size());
    if (is_new) merged.push_back(finding);
    if (!member.empty()) add_once(merged[place->second].files, member);
  }
  for (Finding& finding : merged) {
    if (finding.files.size() < 2) {
      finding.files.clear();
      continue;
    }
    finding.message += fmt::format(" (the same in {} files)", finding.files.size());
    for (const std::string& file : finding.files) finding.details.push_back("in " + file);
  }
  return merged;
}

}  // namespace

std::string Finding::text() const {
  std::string result =
      fmt::format("{}{} [{}]", from_host ? "on this machine, " : "", io::printable(message), code.name);
  for (const std::string& line : details) result += "\n    " + io::printable(line);
  return fix.empty() ? result : fmt::format("{}\n  fix: {}", result, io::printable(fix));
}

Findings examine(const Examination& subject) {
  Findings findings;
  check_dependencies(subject, findings);
  check_requests(subject, findings);
  check_targets(subject, findings);
  check_rocm(subject, findings);
  check_coexistence(subject, findings);
  check_borrowing(subject, findings);
  check_files(subject, findings);
  check_packages(subject, findings);
  std::erase_if(findings, [&](const Finding& finding) {
    return subject.policy.silences(finding.code.name, finding.subject);
  });
  std::ranges::stable_sort(findings, {}, [](const Finding& finding) { return finding.code.severity; });
  return merge_alike(findings, subject.artifact);
}

}  // namespace rocwheel::audit
