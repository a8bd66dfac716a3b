#pragma once

#include "arguments.hpp"
#include "rocwheel/archive/cache.hpp"
#include "rocwheel/bundle/manifest.hpp"
#include "rocwheel/report/repair.hpp"
#include "rocwheel/verify/verify.hpp"

namespace rocwheel::cli {

/// Each returns the exit code.
int repair(const Arguments& arguments);
int audit(const Arguments& arguments);
int verify(const Arguments& arguments);
int manage_policies(const Arguments& arguments);
int manage_cache(const Arguments& arguments);
int show(const Arguments& arguments);
int lddtree(const Arguments& arguments);
int needed(const Arguments& arguments);
/// Takes patchelf's words, which follow other rules than ours.
int patch(const Strings& words);

// What the commands share.

inline constexpr std::string_view kVersion = ROCWHEEL_VERSION;

/// Writes to stdout, and fails if that does not work.
void print(const std::string& text);

archive::Artifact open_input(const std::string& path, const Arguments& arguments);
scan::Options scan_options(const Arguments& arguments);
verify::Options verify_options(const Arguments& arguments, const gpu::Choices& gpus);
std::vector<report::Check> describe_checks(const verify::Result& result);
archive::Cache open_cache(const Arguments& arguments);

/// What --exclude and its like say, in the order in which they apply.
std::vector<bundle::Manifest::Rule> rules_from_flags(const Arguments& arguments);
/// A named policy with the flags applied.
policy::Policy load_policy(const std::string& name, const Arguments& arguments);
/// The policy to judge an artifact by: the one named, else the one that it was repaired under, else
/// "bundled".
policy::Policy policy_for(const std::optional<bundle::Manifest>& manifest, const Arguments& arguments);

}  // namespace rocwheel::cli
