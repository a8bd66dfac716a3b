#include "policy/requirement.hpp"

#include "io/text.hpp"

namespace rocwheel::policy {
namespace {

std::string without_spaces(std::string_view text) { return io::join(io::words(text, " \t\r\n"), ""); }

bool is_name_character(char c) { return io::is_alphanumeric(c) || c == '-' || c == '_' || c == '.'; }

/// A semicolon may be part of a URL, so there it starts the marker only after a space.
std::size_t find_marker(std::string_view rest) {
  if (!rest.starts_with('@')) return rest.find(';');
  return std::min(rest.find(" ;"), rest.find("\t;"));
}

}  // namespace

std::optional<Requirement> parse_requirement(std::string_view text) {
  text = io::trim(text);
  const auto name_size =
      static_cast<std::size_t>(std::ranges::find_if_not(text, is_name_character) - text.begin());
  if (name_size == 0) return std::nullopt;
  Requirement requirement{.name = io::project_name(text.substr(0, name_size))};
  std::string_view rest = io::trim(text.substr(name_size));
  if (rest.starts_with('[')) {
    const std::size_t end = rest.find(']');
    if (end == std::string_view::npos) return std::nullopt;
    for (const std::string& extra : io::words(rest.substr(1, end - 1), ", \t"))
      requirement.extras.insert(io::project_name(extra));
    rest = io::trim(rest.substr(end + 1));
  }
  if (const std::size_t start = find_marker(rest); start != std::string_view::npos) {
    requirement.marker = io::replace_all(without_spaces(rest.substr(rest.find(';', start) + 1)), "'", "\"");
    rest = rest.substr(0, start);
  }
  const std::string versions = without_spaces(rest);
  const Strings clauses = versions.starts_with('@') ? Strings{versions} : io::words(versions, "(),");
  for (const std::string& clause : clauses) {
    if (!io::contains("@<>=!~", clause.substr(0, 1))) return std::nullopt;
    requirement.clauses.insert(clause);
  }
  return requirement;
}

std::vector<Requirement> parse_requirements(const Strings& lines) {
  std::vector<Requirement> requirements;
  for (const std::string& line : lines) {
    if (auto requirement = parse_requirement(line)) requirements.push_back(std::move(*requirement));
  }
  return requirements;
}

bool Requirement::implies(const Requirement& other) const {
  return name == other.name && (marker.empty() || marker == other.marker) &&
         std::ranges::includes(extras, other.extras) && std::ranges::includes(clauses, other.clauses);
}

bool Requirement::is_optional() const {
  return io::contains(marker, "extra==") || io::contains(marker, "==extra");
}

}  // namespace rocwheel::policy
