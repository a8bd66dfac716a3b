// Libraries that belong to other distributions.

#include "checks.hpp"
#include "policy/lending.hpp"

namespace rocwheel::audit {
namespace {

/// The distribution that has a library: an installed one, or else the one that it is known to come from.
std::string owner_of(const Examination& subject, const std::string& library) {
  const auto installed = subject.owners.find(library);
  return installed != subject.owners.end() ? installed->second
                                           : policy::policy_lending(subject.policy, library);
}

std::string flags_to_borrow(const Examination& subject, const std::string& library) {
  const std::string policy = policy::policy_lending(subject.policy, library);
  const std::string from = "--from " + owner_of(subject, library);
  return policy.empty()
             ? from
             : fmt::format("--policy {}, which takes ROCm from there too, or with {}", policy, from);
}

void check_owned_elsewhere(const Examination& subject, Findings& findings) {
  std::map<std::string, Strings> by_owner;
  subject.graph.for_each_shipped_edge([&](const scan::Node&, const scan::Edge& edge) {
    const scan::Node* target = subject.graph.target_of(edge);
    const bool is_vendored = target != nullptr && target->is_vendored() && subject.graph.ships(edge);
    // The verdict on a finished artifact must read the same on any machine, so this is said beside it.
    const bool is_lacked = target == nullptr && subject.question == Question::finished &&
                           !subject.ignores_host && subject.owners.contains(edge.need.name);
    const std::string owner = is_vendored || is_lacked ? owner_of(subject, edge.need.name) : "";
    if (!owner.empty()) add_once(by_owner[owner], edge.need.name);
  });
  for (const auto& [owner, names] : by_owner) {
    const std::string_view outcome =
        subject.question == Question::finished
            ? "the artifact does not borrow from it"
            : "a vendored copy would be a second one in the process, with its own state";
    findings.push_back({policy::code::kOwnedElsewhere, names[0],
                        fmt::format("{} has {}, and {}", owner, io::abridge(names, 4), outcome),
                        "Borrow it with " + flags_to_borrow(subject, names[0])});
  }
}

/// In words, where a library that stays outside comes from; "" unless that is another distribution.
std::string lender_of(const Examination& subject, const scan::Edge& edge) {
  const policy::Decision& decision = edge.decision;
  if (decision.provider.empty()) {
    const bool is_absent = !edge.target && subject.question == Question::needs;
    return is_absent ? policy::policy_lending(subject.policy, edge.need.name) : "";
  }
  const policy::Provider& provider = subject.policy.providers.at(decision.provider);
  if (provider.uses_host()) return "";
  return provider.import.empty() && !provider.description.empty() ? provider.description : provider.import;
}

void note_borrowed(const Examination& subject, Findings& findings) {
  std::map<std::string, Strings> by_lender;
  subject.graph.for_each_shipped_edge([&](const scan::Node&, const scan::Edge& edge) {
    const std::string lender = edge.required && !subject.graph.ships(edge) ? lender_of(subject, edge) : "";
    if (!lender.empty()) add_once(by_lender[lender], edge.need.name);
  });
  for (const auto& [lender, names] : by_lender) {
    const bool is_undecided =
        subject.question == Question::needs && !policy::policy_lending(subject.policy, names[0]).empty();
    findings.push_back(
        {policy::code::kBorrowedLibrary, names[0],
         fmt::format("{} {} from {}", io::abridge(names, 5), names.size() == 1 ? "comes" : "come", lender),
         is_undecided ? "Repair with " + flags_to_borrow(subject, names[0]) : ""});
  }
}

}  // namespace

std::string advise_borrowing(const Examination& subject, const std::string& library) {
  const std::string owner = owner_of(subject, library);
  return owner.empty()
             ? ""
             : fmt::format("It belongs to {}. Borrow it with {}", owner, flags_to_borrow(subject, library));
}

void check_borrowing(const Examination& subject, Findings& findings) {
  check_owned_elsewhere(subject, findings);
  note_borrowed(subject, findings);
}

}  // namespace rocwheel::audit
