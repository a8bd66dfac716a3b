#pragma once

// A Requires-Dist line, as PEP 508 has it: NAME[EXTRAS] CLAUSES ; MARKER, or NAME[EXTRAS] @ URL ; MARKER.

#include <optional>
#include <set>
#include <string>
#include <vector>

namespace rocwheel::policy {

struct Requirement {
  std::string name;              ///< Normalised: lower case, with "-" between words.
  std::set<std::string> extras;  ///< Normalised.
  /// Such as ">=2", with no spaces. A URL is one clause that starts with "@".
  std::set<std::string> clauses;
  std::string marker;  ///< With no spaces, and with double quotes.

  /// Whether an installer that meets this one has met `other` too, as far as the spelling shows.
  [[nodiscard]] bool implies(const Requirement& other) const;
  /// Whether it applies only when the user asks for an extra.
  [[nodiscard]] bool is_optional() const;
};

/// Nothing if `text` is not a requirement.
std::optional<Requirement> parse_requirement(std::string_view text);
/// Without the lines that are not requirements.
std::vector<Requirement> parse_requirements(const std::vector<std::string>& lines);

}  // namespace rocwheel::policy
