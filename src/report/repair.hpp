#pragma once

// What a repair is going to do, what it did, and what the checks found.

#include "formats/archive/cache.hpp"

namespace rocwheel::report {

/// The plan, if it fits a screen or `every_step` is set, and then a summary that ends with the size.
std::string dry_run_as_text(const api::Output& output, bool every_step);
std::string repair_as_text(const api::Output& output, bool colour);
std::string repairs_as_json(const std::vector<api::Output>& outputs, bool dry_run);

std::string checks_as_text(verify::Checks checks, bool colour);
std::string downloads_as_text(const std::vector<audit::Download>& downloads);
/// The end of a summary's first line; "" if a binary was opened.
std::string describe_if_unverified(const verify::Checks& checks);
std::string verdicts_as_json(const std::vector<api::VerifyResult::Verdict>& verdicts, bool ok);

/// What a command prints under --json in place of its result.
std::string failure_as_json(const Error& error);
std::string cache_as_json(const archive::Cache& cache);

}  // namespace rocwheel::report
