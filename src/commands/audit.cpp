#include "commands/audit.hpp"

#include "audit/estimates.hpp"
#include "audit/judging_policy.hpp"
#include "io/log.hpp"
#include "io/system.hpp"
#include "repair/shaking.hpp"
#include "report/audit.hpp"
#include "sets/check/checks.hpp"
#include "sets/read/device_wheels.hpp"

namespace rocwheel::commands {
namespace {

using audit::Viewpoint;
using Packages = std::vector<const archive::Artifact*>;

std::vector<audit::Licensed> list_licences(const scan::Graph& graph) {
  std::vector<audit::Licensed> licences;
  for (const auto& [id, from] : scan::trace_provenance(graph))
    licences.push_back({graph.nodes[id].name, from.version, from.licence, keys_of(from.licence_texts)});
  return licences;
}

std::vector<audit::Licensed> list_licences(const Packages& packages) {
  std::vector<audit::Licensed> licences;
  for (const archive::Artifact* package : packages) {
    const scan::Manifest manifest = scan::read_manifest(*package).value_or(scan::Manifest{});
    for (const scan::Manifest::Vendored& library : manifest.vendored)
      licences.push_back({library.name, library.version, library.licence, library.licence_files});
  }
  return licences;
}

/// One artifact, or one install of a set.
class Audit {
 public:
  Audit(const archive::Artifact& artifact, Packages packages, const api::AuditRequest& request,
        const policy::Policy& loaded, gpu::GpuList gpus)
      : artifact_(artifact),
        packages_(std::move(packages)),
        request_(request),
        inputs_(request.inputs),
        gpus_(std::move(gpus)),
        manifest_(scan::read_manifest(artifact)),
        providers_(inputs_.policy.borrow_from, request.python, artifact),
        judged_by_(audit::choose_judging_policy(artifact, manifest_, loaded, inputs_, providers_,
                                                request.is_finished)) {}

  audit::Report run() {
    audit::Report report = judged_by_.is_finished ? judge_finished() : judge_unfinished();
    if (artifact_.wheel && !manifest_ && !report.libraries.empty() && request_.estimate_sizes &&
        !scan::needs_linux_host(artifact_))
      report.estimates = audit::estimate_sizes(artifact_, scanner(), judged_by_.policy, inputs_, gpus_);
    if (request_.in_depth) append(report.licences, list_licences(packages_));
    return report;
  }

 private:
  /// By itself first. What this machine's libraries add is kept apart.
  audit::Report judge_finished() {
    const scan::Graph graph = scan_as(Viewpoint::user_of_any_host);
    audit::Examination alone = examination_of(graph, Viewpoint::user_of_any_host);
    alone.packages = packages_;
    audit::Report report = audit::make_report(alone, scan::assess(graph));
    report.source.is_inferred = judged_by_.is_inferred;

    if (scan::needs_linux_host(artifact_)) return report;
    const scan::Graph with_host = scan_as(Viewpoint::user_with_this_host);
    audit::Examination here = examination_of(with_host, Viewpoint::user_with_this_host);
    here.owners = providers_.find_owners(with_host, artifact_.name());
    audit::add_host_view(here, request_.counts_host, report);
    return report;
  }

  /// As a repair on this machine would see it.
  audit::Report judge_unfinished() {
    if (scan::needs_linux_host(artifact_))
      refuse(
          "{}: what a repair would add takes rocwheel on Linux to tell. To judge it as it is, pass "
          "--finished",
          artifact_.path);
    const auto scan = [this](const policy::Policy& policy) { return scanner().scan(policy); };
    const scan::Graph graph = with_recorded_release(
        providers_.scan_borrowing(judged_by_.policy, scan, scan::InstalledProviders::Scope::required));
    const bool has_content = !graph.nodes.empty() || !graph.device_files.empty() || !graph.damaged.empty();
    if (artifact_.kind == archive::Kind::binary && !has_content) {
      fail(
          "{}: this is not a binary, or an archive of a kind that rocwheel reads (.whl, .zip, .tar.*, "
          ".conda, .deb, .rpm)",
          artifact_.path);
    }
    audit::Examination examination =
        examination_of(graph, inputs_.policy.names.empty() ? Viewpoint::inventory : Viewpoint::builder);
    examination.packages = packages_;
    examination.owners = providers_.find_owners(graph, artifact_.name());
    // With part of the closure absent, the part that this machine happens to have says nothing about the tag.
    audit::Report report = audit::make_report(
        examination, scan::has_all_to_vendor(graph) ? scan::assess(graph) : scan::assess_own(graph));
    if (request_.in_depth) report.licences = list_licences(graph);
    return report;
  }

  scan::Scanner& scanner() {
    if (!scanner_) scanner_.emplace(artifact_, scan::Options{inputs_.search});
    return *scanner_;
  }

  [[nodiscard]] scan::Graph with_recorded_release(scan::Graph graph) const {
    if (!manifest_ || manifest_->rocm.release.empty()) return graph;
    if (judged_by_.is_finished || !manifest_->vendored.empty())
      graph.release = io::parse_version(manifest_->rocm.release);
    return graph;
  }

  [[nodiscard]] scan::Graph scan_as(Viewpoint viewpoint) const {
    return with_recorded_release(
        scan::Scanner(artifact_, audit::search_as(viewpoint, {inputs_.search})).scan(judged_by_.policy));
  }

  [[nodiscard]] audit::Examination examination_of(const scan::Graph& graph, Viewpoint viewpoint) const {
    audit::Examination examination = audit::examination_as(viewpoint, artifact_, graph, judged_by_.policy);
    examination.gpus = audit::resolve_gpus(gpus_, graph).choices();
    examination.symbols = scan::check_symbols(graph, judged_by_.policy);
    examination.jobs = inputs_.search.jobs;
    return examination;
  }

  const archive::Artifact& artifact_;
  Packages packages_;
  const api::AuditRequest& request_;
  const api::Inputs& inputs_;
  gpu::GpuList gpus_;
  std::optional<scan::Manifest> manifest_;
  scan::InstalledProviders providers_;
  audit::JudgingPolicy judged_by_;
  std::optional<scan::Scanner> scanner_;
};

/// Together with AMD's device wheels, if it has any.
audit::Report audit_whole(const archive::Artifact& artifact, const api::AuditRequest& request,
                          const policy::Policy& policy, const gpu::GpuList& gpus) {
  const std::vector<archive::Artifact> devices =
      sets::open_device_wheels(artifact, request.inputs.search.limits);
  if (devices.empty()) return Audit(artifact, {&artifact}, request, policy, gpus).run();
  archive::Artifact installed = artifact;
  Packages packages = {&artifact};
  for (const archive::Artifact& device : devices) {
    append(installed.members, device.members);
    packages.push_back(&device);
  }
  return Audit(installed, packages, request, policy, gpus).run();
}

audit::Report audit_one(const std::string& path, const api::AuditRequest& request) {
  const archive::Artifact artifact = archive::open_artifact(path, request.inputs.search.limits);
  const std::optional<scan::Manifest> manifest = scan::read_manifest(artifact);
  const policy::Policy policy = audit::load_judging_policy(manifest, request.inputs.policy);
  const policy::KnownProcessors known(policy.processors);
  const gpu::GpuList gpus = gpu::parse_gpu_list(request.inputs.gfx);
  const auto audit_install = [&](const archive::Artifact& install, const Packages& packages,
                                 const gpu::Choices& served) {
    return Audit(install, packages, request, policy, gpu::list_apart(served)).run();
  };
  audit::Report report =
      !manifest || !scan::heads_set(manifest)
          ? audit_whole(artifact, request, policy, gpus)
          : sets::audit_set({artifact, *manifest, request.inputs}, policy, gpus.choices(), audit_install);
  report.shaking = repair::estimate_shaking(artifact, manifest, report, request, gpus, sets::reunite);
  return report;
}

/// One artifact that cannot be read must not hide what there is to say of the others.
audit::Report audit_among_others(const std::string& path, const api::AuditRequest& request) {
  try {
    return audit_one(path, request);
  } catch (const InputError& error) {
    if (error.failure() != Failure::error) throw;
    const std::string name = io::file_name(io::normal_path(path));
    return {.artifact = name,
            .findings = {{policy::code::kUnreadable, name, error.what(), ""}},
            .path = path,
            .was_read = false};
  }
}

}  // namespace

std::vector<audit::Report> make_reports(const api::AuditRequest& request) {
  if (request.inputs.policy.shake && io::host_is_windows())
    refuse("--shake needs rocwheel on Linux. Run it there, or drop the flag");
  const Strings paths = sets::list_main_paths(request.inputs);
  const auto audit = paths.size() > 1 ? audit_among_others : audit_one;
  return list_of(paths, [&](const std::string& path) { return audit(path, request); });
}

}  // namespace rocwheel::commands

namespace rocwheel::api {

bool AuditResult::ok() const {
  return std::ranges::all_of(reports, [](const Report& report) {
    return std::ranges::none_of(report.findings, &audit::Finding::is_error);
  });
}

bool AuditResult::all_read() const { return std::ranges::all_of(reports, &Report::was_read); }

AuditResult audit(const AuditRequest& request, const Diagnostics& diagnostics) {
  const io::LogRedirection redirection(diagnostics.message);
  const std::vector<audit::Report> reports = commands::make_reports(request);
  AuditResult result{.json = report::audit_as_json(reports)};
  for (const audit::Report& report : reports) {
    const Strings libraries = list_of(report.libraries, &audit::Library::name);
    const auto gpus = report.gpus ? std::optional(gpu::ids_of(*report.gpus)) : std::nullopt;
    result.reports.push_back({report.artifact, report.policy, report.compatibility.tag.text(), report.release,
                              gpus, report.size, libraries, report.findings, report.downloads,
                              report.was_read});
  }
  return result;
}

}  // namespace rocwheel::api
