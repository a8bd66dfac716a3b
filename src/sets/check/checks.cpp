#include "sets/check/checks.hpp"

#include "io/files.hpp"
#include "sets/place/chooser.hpp"
#include "verify/gpu/gpus.hpp"

namespace rocwheel::sets {
namespace {

using verify::Kind;
using verify::Status;

struct Trial {
  WheelSet::Install install;
  verify::Options options;
  std::string name;
  verify::Result result = {};
};

/// An emulated GPU goes with each device wheel that serves it, or else with the first, on which it then
/// fails.
void assign_emulated_gpus(const Strings& emulate, std::vector<Trial>& trials) {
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

/// For each GPU in the driver's topology, whether this device wheel serves it.
std::vector<bool> match_real_gpus(const scan::Manifest::Set::Device& device) {
  std::vector<bool> served;
  for (const std::string& node :
       io::expand_glob("/sys/devices/virtual/kfd/kfd/topology/nodes", "*/properties")) {
    const Strings lines = io::split(io::read_if_present(node), "\n");
    if (has(lines, "gfx_target_version 0")) continue;
    served.push_back(std::ranges::any_of(device.gpus, [&](const std::string& gpu) {
      return has(lines, fmt::format("gfx_target_version {}", verify::driver_number_of(gpu)));
    }));
  }
  return served;
}

/// A device wheel is found by the GPU, as most users have it, or named by a variable, which makes the import
/// load its libraries at once. The checks go the usual way unless this machine's GPU would stop them. The
/// load check goes both.
void choose_ways_to_import(const scan::Manifest::Set::Device& device, bool is_for_windows,
                           verify::Options& options) {
  const std::string variable(kDeviceVariable);
  // Which GPU a Windows machine has is known only to the import, and it may be for another wheel.
  options.variables[variable] = is_for_windows ? device.label : "";
  if (device.label.empty() || is_for_windows) return;
  options.variables_for_second_load = {{variable, device.label}};
  if (!has(match_real_gpus(device), false)) return;
  options.variables[variable] = device.label;
  options.variables_for_second_load = {{variable, ""}, {"ROCR_VISIBLE_DEVICES", ""}};
}

/// The user's code is likely to need a GPU. If some device wheels have one here, it runs only with those.
void run_user_code_only_with_gpu(std::vector<Trial>& trials) {
  const bool emulates =
      std::ranges::any_of(trials, [](const Trial& trial) { return !trial.options.emulate.empty(); });
  const auto has_gpu = [&](const Trial& trial) {
    return emulates ? !trial.options.emulate.empty() : has(match_real_gpus(trial.install.device), true);
  };
  if (!trials[0].options.has_something_to_run() || std::ranges::none_of(trials, has_gpu)) return;
  for (Trial& trial : trials) {
    if (!has_gpu(trial)) trial.options.code = trial.options.program = "";
  }
}

std::vector<Trial> list_trials(WheelSet& set, const verify::Options& options) {
  std::vector<Trial> trials;
  for (const WheelSet::Install& install : set.list_installs(options.gpus)) {
    verify::Options& own = trials.emplace_back(Trial{install, options, set.name_of(install)}).options;
    own.gpus = install.gpus;
    own.siblings = set.siblings_of(install);
    own.emulate.clear();
    own.pruned_for = install.device.gfx;
    if (const auto& wheel = set.main().wheel)
      choose_ways_to_import(install.device, wheel->name.platforms[0].starts_with("win"), own);
  }
  assign_emulated_gpus(options.emulate, trials);
  run_user_code_only_with_gpu(trials);
  return trials;
}

/// No machine has every GPU, so these two checks count only with the device wheels that could be put to them.
std::vector<const Trial*> trials_that_count(Kind kind, const std::vector<Trial>& trials) {
  const std::vector<const Trial*> all = list_of(trials, [](const Trial& trial) { return &trial; });
  const std::vector<const Trial*> tried = list_where(all, [&](const Trial* trial) {
    if (kind != Kind::launch) return kind != Kind::run || trial->options.has_something_to_run();
    return !trial->options.emulate.empty() || trial->result.check(kind).status != Status::skipped;
  });
  return tried.empty() ? all : tried;
}

/// The detail names the device wheels, unless it is true of all `total`.
verify::Check merge_trials(Kind kind, const std::vector<const Trial*>& trials, std::size_t total) {
  std::map<std::string, Strings> names;
  for (const Trial* trial : trials) names[trial->result.check(kind).detail].push_back(trial->name);
  verify::Checks checks;
  for (const Trial* trial : trials) {
    std::string& detail = checks.emplace_back(trial->result.check(kind)).detail;
    if (names.at(detail).size() != total)
      detail = fmt::format("[{}] {}", io::join(names.at(detail), ", "), detail);
  }
  return verify::merge(checks);
}

audit::Findings examine_set(WheelSet& set, const WheelSet::Install& install, const policy::Policy& policy) {
  const std::string file = io::file_name(set.main().path);
  audit::Findings findings;
  if (policy.silences(policy::code::kBadRecords.name, file)) return findings;
  for (const std::string& fault : set.find_faults(install))
    findings.push_back(
        {policy::code::kBadRecords, file, fault, "Split the original again, and edit none of the set"});
  return findings;
}

void add_to_static_check(const audit::Findings& errors, verify::Result& result) {
  verify::Check& check = *std::ranges::find(result.checks, Kind::static_check, &verify::Check::kind);
  for (const audit::Finding& error : errors) {
    const std::string earlier =
        std::exchange(check.status, Status::failed) == Status::failed ? check.detail + "\n" : "";
    check.detail = fmt::format("{}{} [{}]", earlier, io::printable(error.message), error.code.name);
  }
}

/// An application that is to start with no add-on must load with none.
void load_without_add_on(WheelSet& set, const policy::Policy& policy, const verify::Options& asked,
                         verify::Result& result) {
  const auto parts = set.siblings_without_gpu();
  verify::Check& check = *std::ranges::find(result.checks, Kind::load, &verify::Check::kind);
  if (!parts || check.status != Status::passed) return;
  const verify::Options options{
      {.level = verify::Level::load, .python = asked.python, .timeout_seconds = asked.timeout_seconds},
      {},
      asked.scan,
      *parts};
  const verify::Check alone = verify::verify(set.main(), policy, options).check(Kind::load);
  if (alone.status == Status::failed) check.status = Status::failed;
  check.detail += "\n[no add-on] " + alone.detail;
}

void merge_reports(const audit::Report& other, audit::Report& report) {
  for (const audit::Coverage& part : other.coverage) {
    if (audit::Coverage* known = find_by(report.coverage, part.name, &audit::Coverage::name)) {
      known->bytes.insert(part.bytes.begin(), part.bytes.end());
    } else {
      report.coverage.push_back(part);
    }
  }
  if (report.gpus && other.gpus) {
    append(*report.gpus, *other.gpus);
    report.gpus = gpu::in_order(*report.gpus);
  }
  for (const audit::Finding& finding : other.findings) add_once(report.findings, finding);
  std::ranges::stable_partition(report.findings, &audit::Finding::is_error);
}

void add_up_sizes(WheelSet& set, const std::vector<WheelSet::Install>& installs, audit::Report& report) {
  std::vector<const archive::Artifact*> wheels = {&set.main()};
  for (const WheelSet::Install& install : installs) {
    for (const archive::Artifact* sibling : set.siblings_of(install)) add_once(wheels, sibling);
  }
  report.size = total_of(wheels, &archive::Artifact::stored_size);
  report.unpacked_size = total_of(wheels, &archive::Artifact::unpacked_size);
}

}  // namespace

verify::Result verify_set(WheelSet& set, const policy::Policy& policy, const verify::Options& options) {
  std::vector<Trial> trials = list_trials(set, options);
  for (Trial& trial : trials) {
    trial.result = verify::verify(set.main(), policy, trial.options);
    if (options.level != verify::Level::none)
      add_to_static_check(examine_set(set, trial.install, policy), trial.result);
  }
  verify::Result result;
  for (const verify::Check& check : trials[0].result.checks) {
    const std::vector<const Trial*> counted = trials_that_count(check.kind, trials);
    result.checks.push_back(merge_trials(check.kind, counted, trials.size()));
    if (std::ranges::any_of(counted,
                            [&](const Trial* trial) { return has(trial->result.not_run, check.kind); }))
      result.not_run.push_back(check.kind);
  }
  load_without_add_on(set, policy, options, result);
  return result;
}

audit::Report audit_set(WheelSet set, const policy::Policy& policy, const gpu::Choices& gpus,
                        const InstallAudit& audit_wheel) {
  const std::vector<WheelSet::Install> installs = set.list_installs(gpus);
  std::vector<audit::Report> reports;
  for (const WheelSet::Install& install : installs) {
    std::vector<const archive::Artifact*> wheels = {&set.main()};
    append(wheels, set.siblings_of(install));
    reports.push_back(audit_wheel(set.as_one_wheel(install), wheels, install.gpus));
    append(reports.back().findings, examine_set(set, install, policy));
  }
  audit::Report report = reports[0];
  for (const audit::Report& other : reports) merge_reports(other, report);
  add_up_sizes(set, installs, report);
  report.downloads = set.list_downloads(installs);
  return report;
}

}  // namespace rocwheel::sets
