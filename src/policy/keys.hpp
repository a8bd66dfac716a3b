#pragma once

// What each key of a policy file means.

#include "table.hpp"

namespace rocwheel::policy {

/// Reads a file over what `policy` holds. Its relative paths start at `folder`.
void read_policy(Table& root, const std::string& folder, Policy& policy);
void read_builtin_catalogue(Table& root, Policy& policy);

}  // namespace rocwheel::policy
