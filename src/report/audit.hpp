#pragma once

// An audit in each of its forms. Every name in a report may come from a stranger, and each form escapes it.

#include "audit/report.hpp"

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

/// With the regressions, and the errors of `current`.
std::string diff_as_text(const audit::Report& old, const audit::Report& current, bool markdown,
                         const audit::Findings& regressions);
std::string diff_as_json(const audit::Report& old, const audit::Report& current,
                         const audit::Findings& regressions);

// The output of auditwheel's `show` and `lddtree`, with the JSON keys that scripts read from them.

/// Both take a graph that was scanned under the manylinux policy.
std::string show_as_text(const std::string& wheel, const scan::Graph& graph, const scan::Compatibility& found,
                         bool check_isa);
std::string show_as_json(const std::string& wheel, const scan::Graph& graph, const scan::Compatibility& found,
                         bool check_isa);
std::string show_error_as_json(const std::string& wheel, const std::string& error, bool pure);

/// `folder` is where the graph's one root lies.
std::string lddtree_as_json(const std::string& folder, const scan::Graph& graph);

}  // namespace rocwheel::report
