#pragma once

#include "io/lists.hpp"
#include "rocwheel/rocwheel.hpp"

namespace rocwheel::io {

/// Splits at every character of `separators`, and keeps empty fields.
Strings split(std::string_view text, std::string_view separators);
/// As `split`, without the empty fields.
Strings words(std::string_view text, std::string_view separators);
std::string join(const Strings& parts, std::string_view separator);
std::string_view trim(std::string_view text);
std::string_view without_bom(std::string_view text);
std::string lower(std::string_view text);
std::string replace_all(std::string text, std::string_view from, std::string_view to);
bool contains(std::string_view text, std::string_view part);
bool is_digit(char c);
bool is_alphanumeric(char c);
bool is_utf8(std::string_view text);
std::optional<std::uint64_t> parse_number(std::string_view text, int base = 10);

/// Shell-style matching, in which `*` also matches a slash.
bool matches_glob(const std::string& pattern, const std::string& text);
bool matches_any(const Strings& patterns, const std::string& text);
bool is_glob(std::string_view text);
/// The pattern that matches only this text.
std::string escape_glob(const std::string& text);

/// Control characters and invalid UTF-8 as `\xNN`, so that a stranger's text cannot steer a terminal.
std::string printable(std::string_view text);
/// As `printable`, but line feeds stay.
std::string printable_lines(std::string_view text);

/// Writes as %XX each character that `must_escape` picks.
std::string percent_escaped(std::string_view text, bool (*must_escape)(char));

/// As one word of a command that a person may copy into a shell. It is quoted only if it has to be.
std::string shell_word(std::string_view text);
/// Quotes group words as in a shell. Nothing is expanded, and a backslash in a path stays. Empty if a quote
/// is left open.
Strings split_shell_words(const std::string& line);

/// "1.31 GB", in decimal units as PyPI counts them.
std::string format_size(std::uint64_t bytes);
/// Reads "100MB", "1.5 GiB" or "4096".
std::optional<std::uint64_t> parse_size(std::string_view text);
/// "1 library", "2 libraries".
std::string count_of(std::size_t count, std::string_view singular, std::string_view plural = {});
/// The first `most` items, then "and N more".
std::string abridge(const Strings& items, std::size_t most);

/// `; did you mean "X"?` for the closest candidate, or nothing when none is close.
std::string did_you_mean(std::string_view word, const Strings& candidates);

/// Reads the leading dotted number of `text`; empty if there is none.
Version parse_version(std::string_view text);
/// At most `fields` fields, joined by dots.
std::string format_version(const Version& version, std::size_t fields = 4);

/// A distribution's or an extra's name, as indexes compare it: lower case, with each run of "-_." as one
/// separator. File names and modules have "_" for that.
inline std::string project_name(std::string_view name, std::string_view separator = "-") {
  return join(words(lower(name), "-_."), separator);
}

}  // namespace rocwheel::io
