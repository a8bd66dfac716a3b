// Libraries that belong to other distributions.

#include "audit/checks.hpp"
#include "policy/borrowing.hpp"

namespace rocwheel::audit {
namespace {

/// The distribution that has a library: an installed one, or else the one that it is known to come from.
std::string owner_of(const Examination& examination, const std::string& library) {
  const auto installed = examination.owners.find(library);
  return installed != examination.owners.end() ? installed->second
                                               : policy::policy_providing(examination.policy, library);
}

std::string flags_to_borrow(const Examination& examination, const std::string& library) {
  const std::string policy = policy::policy_providing(examination.policy, library);
  const std::string from = "--from " + io::shell_word(owner_of(examination, library));
  return policy.empty()
             ? from
             : fmt::format("--policy {}, which takes ROCm from there too, or with {}", policy, from);
}

void check_owned_elsewhere(const Examination& examination, Findings& findings) {
  std::map<std::string, Strings> by_owner;
  examination.graph.for_each_shipped_edge([&](const scan::Node&, const scan::Edge& edge) {
    const scan::Node* target = examination.graph.target_of(edge);
    const bool is_vendored = target != nullptr && target->is_vendored() && examination.graph.ships(edge);
    // The verdict on a finished artifact must read the same on any machine, so this is said beside it.
    const bool is_lacked = target == nullptr && examination.question == Question::finished &&
                           !examination.ignores_host && examination.owners.contains(edge.need.name);
    const std::string owner = is_vendored || is_lacked ? owner_of(examination, edge.need.name) : "";
    if (!owner.empty()) add_once(by_owner[owner], edge.need.name);
  });
  for (const auto& [owner, names] : by_owner) {
    const std::string_view outcome =
        examination.question == Question::finished
            ? "the artifact does not borrow from it"
            : "a vendored copy would be a second one in the process, with its own state";
    findings.push_back({policy::code::kOwnedElsewhere, names[0],
                        fmt::format("{} has {}, and {}", owner, io::abridge(names, 4), outcome),
                        "Borrow it with " + flags_to_borrow(examination, names[0])});
  }
}

/// In words, where a library that stays outside comes from; "" unless that is another distribution.
std::string provider_of(const Examination& examination, const scan::Edge& edge) {
  const policy::Decision& decision = edge.decision;
  if (decision.provider.empty()) {
    const bool is_absent = !edge.target && examination.question == Question::needs;
    return is_absent ? policy::policy_providing(examination.policy, edge.need.name) : "";
  }
  const policy::Provider& source = examination.policy.providers.at(decision.provider);
  if (source.uses_host()) return "";
  return source.import.empty() && !source.description.empty() ? source.description : source.import;
}

void note_borrowed(const Examination& examination, Findings& findings) {
  std::map<std::string, Strings> by_provider;
  examination.graph.for_each_shipped_edge([&](const scan::Node&, const scan::Edge& edge) {
    const std::string provider =
        edge.required && !examination.graph.ships(edge) ? provider_of(examination, edge) : "";
    if (!provider.empty()) add_once(by_provider[provider], edge.need.name);
  });
  for (const auto& [provider, names] : by_provider) {
    const bool is_undecided = examination.question == Question::needs &&
                              !policy::policy_providing(examination.policy, names[0]).empty();
    findings.push_back(
        {policy::code::kBorrowedLibrary, names[0],
         fmt::format("{} {} from {}", io::abridge(names, 5), names.size() == 1 ? "comes" : "come", provider),
         is_undecided ? "Repair with " + flags_to_borrow(examination, names[0]) : ""});
  }
}

}  // namespace

std::string advise_borrowing(const Examination& examination, const std::string& library) {
  const std::string owner = owner_of(examination, library);
  return owner.empty() ? ""
                       : fmt::format("It belongs to {}. Borrow it with {}", owner,
                                     flags_to_borrow(examination, library));
}

void check_borrowing(const Examination& examination, Findings& findings) {
  check_owned_elsewhere(examination, findings);
  note_borrowed(examination, findings);
}

}  // namespace rocwheel::audit
