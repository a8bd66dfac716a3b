#pragma once

#include "audit/report.hpp"

namespace rocwheel::commands {

/// What `api::audit` sums up, for the forms of a report that need all of it.
std::vector<audit::Report> make_reports(const api::AuditRequest& request);

}  // namespace rocwheel::commands
