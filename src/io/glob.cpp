// Matches as fnmatch does with no flags in the "C" locale. Windows has none, and both programs must agree.

#include <locale>
#include <map>

#include "io/text.hpp"

namespace rocwheel::io {
namespace {

bool is_in_class(std::string_view name, char c) {
  using Type = std::ctype_base;
  static const std::map<std::string_view, Type::mask> classes = {
      {"alnum", Type::alnum}, {"alpha", Type::alpha}, {"digit", Type::digit}, {"lower", Type::lower},
      {"punct", Type::punct}, {"space", Type::space}, {"upper", Type::upper}, {"xdigit", Type::xdigit}};
  const auto found = classes.find(name);
  return found != classes.end() &&
         std::use_facet<std::ctype<char>>(std::locale::classic()).is(found->second, c);
}

/// Takes one character, which a backslash may quote.
unsigned char take_character(std::string_view& pattern) {
  if (pattern.size() > 1 && pattern[0] == '\\') pattern.remove_prefix(1);
  const char c = pattern[0];
  pattern.remove_prefix(1);
  return static_cast<unsigned char>(c);
}

/// Takes "[...]" and says whether it holds `c`. Nothing, with nothing taken, if the bracket is not closed.
std::optional<bool> take_set(std::string_view& pattern, char c) {
  std::string_view rest = pattern.substr(1);
  const bool is_negated = rest.starts_with('!') || rest.starts_with('^');
  rest.remove_prefix(is_negated ? 1 : 0);
  bool holds = false;
  for (bool is_first = true; !rest.empty() && (is_first || rest[0] != ']'); is_first = false) {
    if (const std::size_t end = rest.find(":]", 2); rest.starts_with("[:") && end != std::string_view::npos) {
      holds = holds || is_in_class(rest.substr(2, end - 2), c);
      rest.remove_prefix(end + 2);
      continue;
    }
    const unsigned char low = take_character(rest);
    const bool is_range = rest.size() > 1 && rest[0] == '-' && rest[1] != ']';
    rest.remove_prefix(is_range ? 1 : 0);
    const unsigned char high = is_range ? take_character(rest) : low;
    holds = holds || (low <= static_cast<unsigned char>(c) && static_cast<unsigned char>(c) <= high);
  }
  if (rest.empty()) return std::nullopt;
  pattern = rest.substr(1);
  return holds != is_negated;
}

/// Takes the part of the pattern that stands for one character, and says whether that may be `c`.
bool take_one(std::string_view& pattern, char c) {
  if (const std::optional<bool> holds = pattern[0] == '[' ? take_set(pattern, c) : std::nullopt)
    return *holds;
  const bool is_any = pattern[0] == '?';
  return take_character(pattern) == static_cast<unsigned char>(c) || is_any;
}

bool match(std::string_view pattern, std::string_view text) {
  // What follows the last star, and the text that the star has not taken. No earlier star need ever take
  // more.
  std::optional<std::pair<std::string_view, std::string_view>> star;
  while (!text.empty()) {
    if (pattern.starts_with('*')) {
      pattern.remove_prefix(1);
      star = {pattern, text};
    } else if (!pattern.empty() && take_one(pattern, text[0])) {
      text.remove_prefix(1);
    } else if (star) {
      star->second.remove_prefix(1);
      pattern = star->first;
      text = star->second;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*') == std::string_view::npos;
}

}  // namespace

bool matches_glob(const std::string& pattern, const std::string& text) {
  return pattern == text || (is_glob(pattern) && match(pattern, text));
}

}  // namespace rocwheel::io
