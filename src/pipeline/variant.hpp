#pragma once

// One input under one policy, and the stages that take it as far as a list of members.

#include "bundle/prepare.hpp"
#include "input.hpp"

namespace rocwheel::pipeline {

/// Each stage fills in one more field.
struct Variant {
  const api::RepairRequest& request;
  const Input& input;
  std::shared_ptr<policy::Policy> own_policy;  ///< The request's, amended for this input.
  const policy::Policy& policy = *own_policy;
  plan::Options options = {};
  bundle::Manifest manifest = {};  ///< Its policy and settings alone.
  scan::Graph graph = {};
  plan::Prepared files = {};
  scan::Provenances provenances = {};
  plan::Plan plan = {};
  std::map<std::string, std::string> owners = {};  ///< As audit::Examination has them.
};

/// With its options and manifest.
Variant start_variant(const api::RepairRequest& request, const Input& input, const policy::Policy& chosen);

/// Everything that is wrong is said at once: warnings are logged, and errors are thrown as a Rejection.
void stop_on_errors(const std::string& path, const audit::Findings& findings);
/// For an artifact with no binaries: throws unless it is a pure wheel that may be copied.
void require_pure_wheel(const Variant& variant);

/// Fills in the graph, and amends the policy and the manifest with what other distributions lend.
void scan_and_select(Variant& variant, Input& input);
/// The entries of --gfx that the output is pruned for, by this repair or by an earlier one.
Strings list_pruned_gpus(const Variant& variant);

audit::Findings examine(const Variant& variant);
bundle::Preparation preparation_for(const Variant& variant, const archive::Cache* cache);
scan::Provenances trace_provenance(const Variant& variant);
/// Logs the plan's warnings.
plan::Plan plan_variant(const Variant& variant, const scan::Compatibility& compatibility);
/// The result refers to `variant`. `elsewhere` has the members of the other wheels of its set.
archive::Contents assemble(const Variant& variant, std::vector<archive::Member> elsewhere = {});

}  // namespace rocwheel::pipeline
