#include "audit/findings.hpp"

#include <set>

#include "audit/checks.hpp"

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

Question question_of(Viewpoint viewpoint) {
  if (viewpoint == Viewpoint::inventory) return Question::needs;
  return viewpoint == Viewpoint::builder ? Question::repairable : Question::finished;
}

}  // namespace

std::string Finding::text() const {
  std::string result =
      fmt::format("{}{} [{}]", from_host ? "on this machine, " : "", io::printable(message), code.name);
  for (const std::string& line : details) result += "\n    " + io::printable(line);
  return fix.empty() ? result : fmt::format("{}\n  fix: {}", result, io::printable(fix));
}

Findings examine(const Examination& examination) {
  Findings findings;
  check_build(examination, findings);
  check_dependencies(examination, findings);
  check_requests(examination, findings);
  check_targets(examination, findings);
  check_rocm(examination, findings);
  check_coexistence(examination, findings);
  check_borrowing(examination, findings);
  check_files(examination, findings);
  check_packages(examination, findings);
  std::erase_if(findings, [&](const Finding& finding) {
    return examination.policy.silences(finding.code.name, finding.subject);
  });
  std::ranges::stable_sort(findings, {}, [](const Finding& finding) { return finding.code.severity; });
  return merge_alike(findings, examination.artifact);
}

scan::Options search_as(Viewpoint viewpoint, scan::Options search) {
  if (question_of(viewpoint) != Question::finished) return search;
  if (viewpoint == Viewpoint::user_of_any_host) {
    scan::Options alone{.host = search.host, .ignores_host = true};
    alone.jobs = search.jobs;
    alone.limits = search.limits;
    search = std::move(alone);
  }
  if (viewpoint == Viewpoint::user_with_this_host) search.explores_host = true;
  search.sealed = true;
  return search;
}

Examination examination_as(Viewpoint viewpoint, const archive::Artifact& artifact, const scan::Graph& graph,
                           const policy::Policy& policy) {
  return {.artifact = artifact,
          .graph = graph,
          .policy = policy,
          .question = question_of(viewpoint),
          .ignores_host = viewpoint == Viewpoint::user_of_any_host};
}

}  // namespace rocwheel::audit
