#include "set_checks.hpp"

#include "rocwheel/io/files.hpp"
#include "split/chooser.hpp"
#include "verify/gpus.hpp"

namespace rocwheel::pipeline {
namespace {

using verify::Kind;
using verify::Status;

struct Trial {
  WheelSet::Install install;
  verify::Options options;
  verify::Result result = {};
};

/// An emulated GPU goes with each device wheel that serves it, or else with the first, on which it then
/// fails.
void share_out_emulation(const Strings& emulate, std::vector<Trial>& trials) {
  for (const std::string& name : io::words(io::join(emulate, ","), ",; ")) {
    const gpu::Choices emulated = gpu::parse_choices(name);
    bool is_served = false;
    for (Trial& trial : trials) {
      const auto is_emulated = [&](const std::string& gpu) { return gpu::wanted({gpu}, emulated); };
      if (std::ranges::none_of(trial.install.device.gpus, is_emulated)) continue;
      trial.options.emulate.push_back(name);
      is_served = true;
    }
    if (!is_served) trials[0].options.emulate.push_back(name);
  }
}

/// Whether the driver's topology has a GPU that this trial's device wheel serves.
bool has_real_gpu(const Trial& trial) {
  for (const std::string& node :
       io::expand_glob("/sys/devices/virtual/kfd/kfd/topology/nodes", "*/properties")) {
    const Strings lines = io::split(io::read_if_present(node), "\n");
    for (const std::string& gpu : trial.install.device.gpus) {
      if (has(lines, fmt::format("gfx_target_version {}", verify::driver_number_of(gpu)))) return true;
    }
  }
  return false;
}

/// The user's code is likely to need a GPU. If some device wheels have one here, it runs only with those.
void share_out_code(std::vector<Trial>& trials) {
  const bool emulates =
      std::ranges::any_of(trials, [](const Trial& trial) { return !trial.options.emulate.empty(); });
  const auto has_gpu = [&](const Trial& trial) {
    return emulates ? !trial.options.emulate.empty() : has_real_gpu(trial);
  };
  if (trials[0].options.code.empty() || std::ranges::none_of(trials, has_gpu)) return;
  for (Trial& trial : trials) {
    if (!has_gpu(trial)) trial.options.code.clear();
  }
}

std::vector<Trial> list_trials(WheelSet& set, const verify::Options& options) {
  std::vector<Trial> trials;
  for (const WheelSet::Install& install : set.list_installs(options.gpus)) {
    verify::Options& own = trials.emplace_back(Trial{install, options}).options;
    own.gpus = install.gpus;
    own.companions = set.companions_of(install);
    own.emulate.clear();
    own.pruned_for = install.device.gfx;
    // This machine's GPU, if it has one, must not decide.
    own.variables[std::string(split::kDeviceVariable)] = install.device.label;
  }
  share_out_emulation(options.emulate, trials);
  share_out_code(trials);
  return trials;
}

/// No machine has every GPU, so these two checks count only with the device wheels that could be put to them.
std::vector<const Trial*> trials_that_count(Kind kind, const std::vector<Trial>& trials) {
  std::vector<const Trial*> all, tried;
  for (const Trial& trial : trials) {
    all.push_back(&trial);
    const bool was_launched =
        !trial.options.emulate.empty() || trial.result.check(Kind::launch).status != Status::skipped;
    if (kind == Kind::launch ? was_launched : !trial.options.code.empty()) tried.push_back(&trial);
  }
  return (kind == Kind::launch || kind == Kind::run) && !tried.empty() ? tried : all;
}

/// Failed if it failed with one device wheel, else skipped if it was skipped with one. The detail names the
/// device wheels, unless it is true of all `total`.
verify::Check merge_checks(Kind kind, const std::vector<const Trial*>& trials, std::size_t total) {
  verify::Check merged = trials[0]->result.check(kind);
  std::vector<std::pair<std::string, Strings>> details;
  for (const Trial* trial : trials) {
    const verify::Check& check = trial->result.check(kind);
    if (merged.status == Status::passed || check.status == Status::failed) merged.status = check.status;
    merged.emulated = merged.emulated && check.emulated;
    auto known = std::ranges::find(details, check.detail, &std::pair<std::string, Strings>::first);
    if (known == details.end()) known = details.insert(known, {check.detail, {}});
    known->second.push_back(split::extra_of(trial->install.device.label));
  }
  if (details.size() == 1 && trials.size() == total) return merged;
  Strings lines;
  for (const auto& [detail, extras] : details)
    lines.push_back(fmt::format("[{}] {}", io::join(extras, ", "), detail));
  merged.detail = io::join(lines, "\n");
  return merged;
}

void merge_reports(const audit::Report& other, audit::Report& report) {
  for (const audit::Coverage& part : other.coverage) {
    const auto known = std::ranges::find(report.coverage, part.name, &audit::Coverage::name);
    if (known == report.coverage.end()) {
      report.coverage.push_back(part);
    } else {
      known->bytes.insert(part.bytes.begin(), part.bytes.end());
    }
  }
  if (report.gpus && other.gpus) {
    append(*report.gpus, *other.gpus);
    gpu::tidy(*report.gpus);
  }
  for (const audit::Finding& finding : other.findings) {
    if (std::ranges::find(report.findings, finding.message, &audit::Finding::message) ==
        report.findings.end())
      report.findings.push_back(finding);
  }
  std::ranges::stable_partition(report.findings, &audit::Finding::is_error);
}

void add_up_sizes(WheelSet& set, const std::vector<WheelSet::Install>& installs, audit::Report& report) {
  std::vector<const archive::Artifact*> wheels = {&set.main()};
  for (const WheelSet::Install& install : installs) {
    for (const archive::Artifact* companion : set.companions_of(install)) add_once(wheels, companion);
  }
  report.size = report.unpacked_size = 0;
  for (const archive::Artifact* wheel : wheels) {
    report.size += wheel->stored_size;
    for (const archive::Member& member : wheel->members) report.unpacked_size += member.content->size();
  }
}

}  // namespace

verify::Result verify_set(WheelSet& set, const policy::Policy& policy, const verify::Options& options) {
  std::vector<Trial> trials = list_trials(set, options);
  for (Trial& trial : trials) trial.result = verify::verify(set.main(), policy, trial.options);
  verify::Result result;
  for (const verify::Check& check : trials[0].result.checks) {
    const std::vector<const Trial*> counted = trials_that_count(check.kind, trials);
    result.checks.push_back(merge_checks(check.kind, counted, trials.size()));
    if (std::ranges::any_of(counted,
                            [&](const Trial* trial) { return has(trial->result.not_run, check.name); }))
      result.not_run.push_back(check.name);
  }
  return result;
}

audit::Report audit_set(WheelSet set, const gpu::Choices& gpus, const InstallAudit& audit_wheel) {
  const std::vector<WheelSet::Install> installs = set.list_installs(gpus);
  std::vector<audit::Report> reports;
  for (const WheelSet::Install& install : installs) {
    std::vector<const archive::Artifact*> wheels = {&set.main()};
    append(wheels, set.companions_of(install));
    reports.push_back(audit_wheel(set.as_one_wheel(install), wheels, install.gpus));
  }
  audit::Report report = reports[0];
  for (const audit::Report& other : reports) merge_reports(other, report);
  add_up_sizes(set, installs, report);
  report.downloads = set.list_downloads(installs);
  return report;
}

}  // namespace rocwheel::pipeline
