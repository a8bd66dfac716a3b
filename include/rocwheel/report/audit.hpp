#pragma once

// An audit in each of its forms. Every name in a report may come from a stranger, and each form escapes it.

#include <optional>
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
/// SARIF 2.1.0. `version` is rocwheel's.
std::string audit_as_sarif(const Reports& reports, const std::string& version);
/// A GitHub Actions workflow command for each finding that is at least this severe.
std::string audit_as_annotations(const audit::Report& report, policy::Severity least);

std::string why_as_text(const audit::Report& report, const std::string& library);
std::string why_as_json(const Reports& reports, const std::string& library);

/// A lost GPU, a higher platform tag, a newer ROCm, and growth past a limit, each as an error.
audit::Findings find_regressions(const audit::Report& old, const audit::Report& current,
                                 std::optional<double> max_growth_percent = {});

std::string diff_as_text(const audit::Report& old, const audit::Report& current, bool markdown);
std::string diff_as_json(const audit::Report& old, const audit::Report& current);
/// With the regressions, and the errors of `current`.
std::string diff_as_text(const audit::Report& old, const audit::Report& current, bool markdown,
                         const audit::Findings& regressions);
std::string diff_as_json(const audit::Report& old, const audit::Report& current,
                         const audit::Findings& regressions);

}  // namespace rocwheel::report
