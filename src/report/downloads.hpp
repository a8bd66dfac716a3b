#pragma once

// What each GPU's user of a split wheel downloads.

#include "phrases.hpp"

namespace rocwheel::report {

/// As (label, text), with a label in the first row alone.
Rows download_rows(const std::vector<audit::Download>& downloads);
Json downloads_as_json(const std::vector<audit::Download>& downloads);

}  // namespace rocwheel::report
