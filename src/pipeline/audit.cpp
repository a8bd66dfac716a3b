#include "estimates.hpp"
#include "rocwheel/io/path.hpp"
#include "set_checks.hpp"
#include "split/layout.hpp"

namespace rocwheel::pipeline {
namespace {

/// With part of the closure absent, the part that this machine happens to have says nothing about the tag.
scan::Compatibility assess_what_is_known(const scan::Graph& graph) {
  if (list_additions(graph)) return scan::assess(graph);
  scan::Graph own = graph;
  for (scan::Node& node : own.nodes) node.shipped = node.shipped && node.is_own();
  return scan::assess(own);
}

audit::Report audit_whole(const archive::Artifact& artifact, const api::AuditRequest& request) {
  const api::Inputs& inputs = request.inputs;
  const std::string& path = artifact.path;
  const std::optional<bundle::Manifest> manifest = bundle::read_manifest(artifact);
  const policy::Policy policy = policy_for(manifest, inputs.policy);
  scan::Options options = inputs.search;
  options.sealed = manifest && !overrides_record(inputs.policy);
  scan::Scanner scanner(artifact, options);
  scan::Graph graph = scanner.scan(policy);
  if (artifact.kind == archive::Kind::binary && graph.nodes.empty() && graph.device_files.empty() &&
      graph.damaged.empty()) {
    fail(
        "{}: this is not a binary, or an archive of a kind that rocwheel reads (.whl, .zip, .tar.*, .conda, "
        ".deb, .rpm)",
        path);
  }
  if (manifest && (!manifest->vendored.empty() || heads_set(manifest)) && !manifest->rocm.release.empty())
    graph.release = io::parse_version(manifest->rocm.release);
  audit::Question question =
      inputs.policy.names.empty() ? audit::Question::needs : audit::Question::repairable;
  if (options.sealed) question = audit::Question::finished;
  audit::Report report = audit::make_report(
      {artifact, graph, policy, question, audit::resolve_choices(split::without_joins(inputs.gfx), graph),
       scan::check_symbols(graph, policy)},
      assess_what_is_known(graph));
  if (artifact.wheel && !manifest && !graph.nodes.empty() && request.estimate_sizes) {
    report.estimates = estimate_sizes(artifact, scanner, policy, inputs);
  }
  return report;
}

audit::Report audit_one(const std::string& path, const api::AuditRequest& request) {
  const archive::Artifact artifact = open_artifact(path, request.inputs);
  const std::optional<bundle::Manifest> manifest = bundle::read_manifest(artifact);
  if (!manifest || !heads_set(manifest)) return audit_whole(artifact, request);
  return audit_set({artifact, *manifest, request.inputs}, request.inputs.gfx,
                   [&](const archive::Artifact& install, const std::string& gfx) {
                     api::AuditRequest narrowed = request;
                     narrowed.inputs.gfx = gfx;
                     return audit_whole(install, narrowed);
                   });
}

/// One artifact that cannot be read must not hide what there is to say of the others.
audit::Report audit_among_others(const std::string& path, const api::AuditRequest& request) {
  try {
    return audit_one(path, request);
  } catch (const MachineError&) {
    throw;
  } catch (const Error& error) {
    if (error.failure() != Failure::error) throw;
    const std::string name = io::file_name(io::normal_path(path));
    return {.artifact = name,
            .findings = {{policy::code::kUnreadable, name, error.what(), ""}},
            .path = path,
            .was_read = false};
  }
}

}  // namespace
}  // namespace rocwheel::pipeline

namespace rocwheel::api {

bool AuditResult::ok() const {
  return std::ranges::all_of(
      reports, [](const audit::Report& report) { return report.count(policy::Severity::error) == 0; });
}

bool AuditResult::all_read() const { return std::ranges::all_of(reports, &audit::Report::was_read); }

AuditResult audit(const AuditRequest& request, const Diagnostics& diagnostics) {
  const io::LogRedirection redirection(diagnostics.message);
  AuditResult result;
  const Strings paths = pipeline::list_main_paths(request.inputs);
  for (const std::string& path : paths)
    result.reports.push_back(paths.size() > 1 ? pipeline::audit_among_others(path, request)
                                              : pipeline::audit_one(path, request));
  return result;
}

}  // namespace rocwheel::api
