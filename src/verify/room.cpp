#include "room.hpp"

#include <set>

#include "rocwheel/io/embedded.hpp"
#include "rocwheel/io/files.hpp"
#include "rocwheel/io/path.hpp"
#include "rocwheel/policy/platforms.hpp"
#include "rocwheel/policy/releases.hpp"

namespace rocwheel::verify {

io::EmbeddedFiles embedded_files();

namespace {

std::string escape_glob(const std::string& text) {
  std::string escaped;
  for (const char c : text) escaped.append(io::contains("*?[\\", {&c, 1}) ? "\\" : "").push_back(c);
  return escaped;
}

bool uses_host_rocm(const policy::Policy& policy) {
  const auto from_host = [&](const policy::Rule& rule) {
    return rule.action == policy::Action::external &&
           (rule.provider.empty() || policy.providers.at(rule.provider).uses_host());
  };
  return std::ranges::any_of(policy.groups, from_host) || std::ranges::any_of(policy.rules, from_host);
}

void point_at_rocm(const std::string& rocm_path, bool with_loader, io::Environment& variables) {
  const std::vector<scan::Install> named =
      rocm_path.empty() ? scan::installs_from_environment() : std::vector{scan::open_install(rocm_path)};
  if (!rocm_path.empty()) variables["ROCM_PATH"] = named[0].root;
  if (named.empty() || with_loader) return;
  // What no Python loader runs ahead of can be told in no other way.
  Strings folders = named[0].library_folders;
  append(folders, io::words(io::environment("LD_LIBRARY_PATH"), ":"));
  variables["LD_LIBRARY_PATH"] = io::join(folders, ":");
}

/// The clean room's own faults, and a child that did not end as it should.
void judge_ending(const io::Outcome& outcome, bool expects_events, double timeout, Visit& visit) {
  const std::string step = visit.events.last("step");
  if (!outcome.ok() || (expects_events && visit.events.last("done").empty())) {
    const std::string ending = outcome.timed_out
                                   ? fmt::format("did not finish in {} s (see --timeout)", timeout)
                                   : outcome.describe();
    visit.problems.push_back(
        fmt::format("the probe {} during: {}", ending, step.empty() ? "start-up" : step));
  } else if (visit.events.all("guarded").empty()) {
    visit.obstacle =
        "the loader did not take the clean room's audit library, so leaks from the host would go unseen";
  }
  for (const char* runtime : {"HIP", "HSA"}) {
    const Strings copies = visit.events.all(runtime);
    if (copies.size() > 1)
      visit.problems.push_back(
          fmt::format("two {} runtimes are in one process: {}", runtime, io::join(copies, " and ")));
  }
}

}  // namespace

Check Visit::conclude(const std::string& name, const std::string& detail) const {
  if (!problems.empty()) return {name, Status::failed, io::join(problems, "\n") + quote_output(output)};
  return obstacle.empty() ? Check{name, Status::passed, detail} : Check{name, Status::skipped, obstacle};
}

Room::Room(const Subject& subject, std::string python)
    : subject_(subject), python_(std::move(python)), root_(lay_out(subject.artifact, scratch_)) {
  for (const io::EmbeddedFile& file : embedded_files())
    io::write_file(scratch_ / file.name, std::string(file.content), 0700);
  io::make_folders(scratch_ / "work");
}

std::string Room::tidy(const std::string& text) const { return io::replace_all(text, root_ + "/", ""); }

void Room::add_rules(probe::Pairs& job) const {
  const policy::Policy& policy = subject_.policy;
  job.add("inside", escape_glob(subject_.artifact.wheel ? scratch_ / "unpacked" : root_) + "/*");
  for (const char* agent : {"", "_ctypes*", "_cffi*", "libffi*", "libpython*"}) job.add("agent", agent);
  for (const std::string& pattern : policy::platforms().loaders) job.add("allow", pattern);
  const auto rule_for = [&](const std::string& glob, const policy::Decision& decision) {
    const bool vendored =
        decision.action == policy::Action::vendor || decision.action == policy::Action::forbidden;
    const bool from_wheel = !decision.provider.empty() && !policy.providers.at(decision.provider).uses_host();
    if (!vendored && !from_wheel) job.add("allow", glob);
    if (vendored && (decision.group == policy::group::kRocm || decision.group == policy::group::kCuda))
      job.add("deny", glob);
  };
  for (const auto& [name, tag] : policy::platforms().libraries)
    rule_for(escape_glob(name), policy.decide({.name = name, .system = true}));
  for (const auto& [key, library] : policy.catalogue) {
    for (const std::string& stem : library.stems) {
      rule_for("lib" + stem + ".so*", policy.decide({"lib" + io::replace_all(stem, "[0-9]", "0") + ".so"}));
    }
  }
  subject_.graph.for_each_shipped_edge([&](const scan::Node&, const scan::Edge& edge) {
    rule_for(escape_glob(edge.need.name), edge.decision);
  });
  for (const policy::Rule& rule : policy.rules) {
    if (rule.action != policy::Action::external || !rule.provider.empty()) continue;
    job.add("allow", rule.pattern);
    job.add("allow", "lib" + policy::stem_of(rule.pattern) + ".so*");
  }
  for (const auto& [name, provider] : policy.providers) {
    for (const std::string& folder : provider.folders) job.add("allow-path", "*/" + folder + "/*");
  }
}

io::Environment Room::clean_environment(bool with_loader) const {
  io::Environment variables = io::current_environment();
  // These would point ROCm at data and compilers that the user's machine does not have.
  Strings unset = {"LD_PRELOAD",       "PYTHONHOME",       "PYTHONSTARTUP",         "PYTHONSAFEPATH",
                   "*_LIBPATH",        "*_LIBRARY_PATH_*", "MIOPEN_SYSTEM_DB_PATH", "MSCCL_ALGO_DIR",
                   "*DEVICE_LIB_PATH", "ROCM_KPACK_PATH*", "ROCFFT_RTC_*",          "RCCL_ROCR_PATH",
                   "HSA_TOOLS_LIB"};
  const bool from_host = uses_host_rocm(subject_.policy);
  if (!from_host) append(unset, policy::releases().variables);
  std::erase_if(variables, [&](const auto& variable) { return io::matches_any(unset, variable.first); });
  if (from_host) point_at_rocm(subject_.options.scan.rocm_path, with_loader, variables);
  for (const char* list : {"PYTHONPATH", "LD_LIBRARY_PATH"}) {  // The child works in another folder.
    Strings entries = io::words(variables.contains(list) ? variables.at(list) : "", ":");
    for (std::string& entry : entries) entry = entry.starts_with('$') ? entry : io::absolute_path(entry);
    if (!entries.empty()) variables[list] = io::join(entries, ":");
  }
  variables["LD_AUDIT"] = scratch_ / "rocwheel-guard.so";
  variables["LD_BIND_NOW"] = "1";
  variables["PYTHONDONTWRITEBYTECODE"] = variables["PYTHONUNBUFFERED"] = "1";
  variables["TMPDIR"] = scratch_ / "work";
  return variables;
}

void Room::judge_leaks(Visit& visit) const {
  // A copy on the host that the search merely passed on its way to the artifact's own is no leak.
  std::set<std::string> harmless;
  for (const std::string& event : visit.events.all("inside"))
    harmless.insert(io::file_name(io::split(event, "\n")[0]));
  subject_.graph.for_each_shipped_edge([&](const scan::Node&, const scan::Edge& edge) {
    if (!edge.required && !edge.target) harmless.insert(edge.need.name);
  });
  for (const std::string& event : visit.events.all("leak")) {
    const Strings fields = io::split(event, "\n");
    if (!harmless.insert(io::file_name(fields[0])).second) continue;
    const bool by_code = fields.back().empty() || io::matches_any({"*/_ctypes*", "*/libffi*"}, fields.back());
    visit.problems.push_back(
        fmt::format("{0} asked for {1}, which only the host has ({2}), and which the policy \"{3}\" does not "
                    "allow from outside. Vendor it with --include {1}, or allow it with --exclude {1}",
                    by_code ? "the artifact's code" : io::normal_path(fields.back()),
                    io::file_name(fields[0]), fields[0], subject_.policy.name));
  }
}

Visit Room::run(probe::Pairs job, io::Command command, bool expects_events) {
  add_rules(job);
  const std::string job_file = scratch_ / fmt::format("job-{}", ++visits_);
  const std::string events_file = scratch_ / fmt::format("events-{}", visits_);
  io::write_file(job_file, job.bytes());
  io::write_file(events_file, "");
  command.environment[probe::kJobVariable] = job_file;
  command.environment[probe::kEventsVariable] = events_file;
  command.folder = scratch_ / "work";
  command.timeout_seconds = subject_.options.timeout_seconds;
  const io::Outcome outcome = io::run(command);

  Visit visit{.events = probe::Pairs(io::read_if_present(events_file)), .output = tidy(outcome.output)};
  // auditwheel's rules say nothing of dlopen. There, a library that is tried and done without is no fault.
  const bool survived = expects_events && outcome.ok() && visit.events.all("fail").empty();
  if (subject_.policy.use_catalogue || !survived) judge_leaks(visit);
  const Strings absent = absent_externals(subject_);
  Strings failures = visit.events.all("fail");
  for (const std::string& line : expects_events ? Strings{} : io::words(outcome.output, "\n")) {
    if (io::contains(line, "not found") || io::contains(line, "undefined symbol"))
      failures.emplace_back(io::trim(line));
  }
  for (const std::string& failure : failures) {
    const auto lacking = std::ranges::find_if(absent, [&](const std::string& name) {
      return io::contains(failure, name + ": cannot open") ||
             io::contains(outcome.output, name + " => not found");
    });
    if (lacking == absent.end()) visit.problems.push_back(failure);
    if (lacking != absent.end())
      visit.obstacle = *lacking + " is to come from outside, and this machine does not have it";
  }
  judge_ending(outcome, expects_events, command.timeout_seconds, visit);
  if (const std::string unmet = visit.events.last("unmet"); !unmet.empty()) {
    visit.obstacle = unmet + "\nInstall that here, or name an environment that has it with --python";
  }
  if (visit.obstacle.empty()) visit.obstacle = visit.events.last("skip");
  for (std::string& problem : visit.problems) problem = tidy(problem);
  return visit;
}

Visit Room::visit(probe::Pairs job, bool open_everything) {
  job.add("site", root_);
  for (const std::string& loader : loader_modules(subject_.artifact)) job.add("borrows", loader);
  const bool users_code_alone = !job.last("code").empty();
  for (const scan::Node& node : subject_.graph.nodes) {
    if (!node.is_own() || !node.binary->is_dynamic || node.binary->is_program || users_code_alone) continue;
    if (!node.module.empty()) job.add("import", node.module);
    const bool is_cuda_compiler =
        node.decision.library != nullptr && node.decision.library->role == policy::role::kCudaCompiler;
    if (open_everything || is_cuda_compiler ||
        (node.is_root && (!node.module.empty() || node.decision.library == nullptr))) {
      job.add("open", io::normal_path(io::join_path(root_, node.location.path)));
    }
  }
  // A program cannot carry the probe, so the probe opens what the program links.
  for (const scan::Node& node : subject_.graph.nodes) {
    for (const scan::Edge& edge : node.is_own() && node.binary->is_program && !users_code_alone
                                      ? node.edges
                                      : std::vector<scan::Edge>{}) {
      const scan::Node* target = subject_.graph.target_of(edge);
      if (target != nullptr && target->is_own())
        job.add("open", io::normal_path(io::join_path(root_, target->location.path)));
    }
  }
  const Strings packages = open_everything ? packages_around_libraries(subject_) : Strings{};
  for (const std::string& package : packages) job.add("import", package);
  const bool with_loader = !python_.empty() && !job.last("borrows").empty();
  const std::string probe = scratch_ / "rocwheel-probe.so";
  const Strings arguments = python_.empty() ? Strings{scratch_ / "rocwheel-probe-host", probe}
                                            : Strings{python_, scratch_ / "driver.py", probe};
  Visit visit = run(std::move(job), {arguments, clean_environment(with_loader)}, true);
  if (python_.empty() && !packages.empty() && visit.obstacle.empty()) {
    visit.obstacle = fmt::format(
        "its libraries open, but no Python that suits it was found to import {}. Name one with --python",
        packages[0]);
  }
  return visit;
}

Visit Room::trace(const scan::Node& program) {
  // Given to the loader, not run, so that a file with no execute bit or an odd interpreter is no risk.
  const std::string loader = elf::File(io::open_file("/proc/self/exe")).linkage().interpreter.value_or("");
  io::Command command{{loader, io::normal_path(io::join_path(root_, program.location.path))},
                      clean_environment(false)};
  command.environment["LD_TRACE_LOADED_OBJECTS"] = command.environment["LD_WARN"] = "1";
  return run({}, command, false);
}

}  // namespace rocwheel::verify
