#pragma once

// What the forms of a report have in common.

#include <nlohmann/json.hpp>

#include "audit/report.hpp"

namespace rocwheel::report {

using Json = nlohmann::ordered_json;
using Rows = std::vector<Strings>;

/// With `"format": 1` in front, and a line end behind.
std::string dump(const Json& body);
/// Null for "".
Json or_null(const std::string& text);
Json finding_as_json(const audit::Finding& finding);

/// An array with `as_json` of each item.
template <class Item>
Json array_of(const std::vector<Item>& items, Json (*as_json)(const Item&)) {
  return list_of(items, as_json);
}

/// The answers that lead an audit, as (label, text). A page with a table of the back ends leaves those out.
Rows headline(const audit::Report& report, bool lists_back_ends = true);
/// The title over the findings that only the auditing machine shows.
std::string describe_host(const audit::HostView& host);
std::string describe_release(const io::Version& release, bool is_for_windows);
/// Name, reach, action, size and package of each ROCm library, after a row of titles.
Rows rocm_rows(const audit::Report& report);
gpu::Targets all_targets(const audit::Report& report);

/// Columns that line up, each line indented by two spaces.
std::string as_columns(const Rows& rows);
std::string markdown_text(const std::string& text);
/// The first row holds the titles.
std::string markdown_table(const Rows& rows);

enum class Colour : std::uint8_t { bold = 1, dim = 2, red = 31, green = 32, yellow = 33 };
std::string paint(const std::string& text, Colour colour, bool enabled);

// What each GPU's user of a split wheel downloads.

/// As (label, text), with a label in the first row alone.
Rows download_rows(const std::vector<audit::Download>& downloads);
Json download_as_json(const audit::Download& download);

// What --shake saves.

std::string describe_total(const std::vector<audit::Saving>& savings);
/// A row for each library that loses something or has a reason not to: its name, the size, and what that is.
Rows saving_rows(const std::vector<audit::Saving>& savings);
Json saving_as_json(const audit::Saving& saving);

}  // namespace rocwheel::report
