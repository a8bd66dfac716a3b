#pragma once

// An audit in each of its forms. Every name in a report may come from a stranger, and each form escapes it.

#include <string>
#include <vector>

#include "rocwheel/audit/report.hpp"

namespace rocwheel::report {

using Reports = std::vector<audit::Report>;

struct TextStyle {
  bool colour = false;
  bool everything = false;  ///< Show system libraries and notes, and cut no list short.
};

std::string audit_as_text(const audit::Report& report, const TextStyle& style);
std::string audit_as_json(const Reports& reports);
std::string audit_as_markdown(const audit::Report& report);
std::string audit_as_dot(const Reports& reports);
std::string audit_as_html(const Reports& reports);

std::string why_as_text(const audit::Report& report, const std::string& library);
std::string why_as_json(const Reports& reports, const std::string& library);

std::string diff_as_text(const audit::Report& old, const audit::Report& current, bool markdown);
std::string diff_as_json(const audit::Report& old, const audit::Report& current);

}  // namespace rocwheel::report
