#pragma once

// Limits of this machine that stop a check, whatever the artifact holds.

#include "checks.hpp"

namespace rocwheel::verify {

/// Says which of the folders that the checks run code from forbids that, and what to do; "" if none does.
std::string find_noexec_mount(const Subject& subject);

/// The resource limit that is set, and whose exhaustion `error` reports, in words; "" if there is none.
std::string find_limit_behind(const std::string& error);

/// The limit on address space or data, in words; "" if neither is set.
std::string describe_memory_limit();

}  // namespace rocwheel::verify
