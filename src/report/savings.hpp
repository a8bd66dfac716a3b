#pragma once

// What --shake saves, in words and in JSON.

#include "report/phrases.hpp"

namespace rocwheel::report {

std::string describe_total(const std::vector<audit::Saving>& savings);
/// A row for each library that loses something or has a reason not to: its name, the size, and what that is.
Rows saving_rows(const std::vector<audit::Saving>& savings);
Json savings_as_json(const std::vector<audit::Saving>& savings);

}  // namespace rocwheel::report
