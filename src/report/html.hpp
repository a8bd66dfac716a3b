#pragma once

// The parts of the HTML report that its files share.

#include <string>

#include "rocwheel/audit/report.hpp"

namespace rocwheel::report {

/// Fit for an element's content and for a quoted attribute.
std::string html_text(const std::string& text);

/// A legend and two drawings, of which the page shows one: for a wide window and for a narrow one.
std::string graph_as_html(const audit::Report& report);

}  // namespace rocwheel::report
