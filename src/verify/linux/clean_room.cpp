#include "verify/linux/clean_room.hpp"

#include "io/system.hpp"
#include "scan/python/interpreter.hpp"

namespace rocwheel::verify {

struct CleanRoom::Child {
  io::Command command;
  Strings preloads;  ///< Paths, or the names of the probe's own libraries.
  Pairs<Rule> file_rules;
};

CleanRoom::CleanRoom(const InstalledArtifact& installed, std::string python, Mode mode)
    : Room(installed, std::move(python)), mode_(mode) {
  if (has_python()) sites_ = scan::list_site_folders(python_, std::nullopt);
  if (installed.artifact.wheel) join_sites(installed, sites_);
  if (mode == Mode::guard) {
    library_rules_ = rules_for_libraries(installed);
    file_rules_ = rules_for_files(installed);
    const std::string scratch = io::escape_glob(scratch_.path()) + "/*";
    library_rules_.add(Rule::scratch, scratch);
    file_rules_.add(Rule::scratch, scratch);
  } else {
    library_rules_.add(Rule::trace);
    file_rules_.add(Rule::trace);
    // These open files for whoever calls them.
    for (const char* glob :
         {"rocwheel-files.so", "libc.so*", "libstdc++*", "libc++*", "libsqlite3*", "libz.*"})
      file_rules_.add(Rule::plumbing, glob);
  }
  for (const std::string& site : sites_) {
    for (const std::string& path : {site, io::real_path(site)})
      library_rules_.add(Rule::site, io::escape_glob(path) + "/*");
  }
}

bool CleanRoom::holds(const std::string& path) const { return io::is_within(scratch_.path(), path); }

bool CleanRoom::is_in_a_site(const std::string& path) const {
  return std::ranges::any_of(
      sites_, [&](const std::string& site) { return io::is_within(io::real_path(site), path); });
}

CleanRoom::Child CleanRoom::prepare(Strings arguments, bool has_loader) const {
  io::Environment variables =
      mode_ == Mode::guard ? clean_environment(installed_, has_loader) : io::current_environment();
  for (const char* list : {"PYTHONPATH", "LD_LIBRARY_PATH"}) {  // The child works in another folder.
    Strings entries = io::words(variables.contains(list) ? variables.at(list) : "", ":");
    for (std::string& entry : entries) entry = entry.starts_with('$') ? entry : io::absolute_path(entry);
    if (!entries.empty()) variables[list] = io::join(entries, ":");
  }
  variables["LD_AUDIT"] = scratch_ / "rocwheel-guard.so";
  io::Command command = make_command(std::move(arguments), std::move(variables));
  command.environment["TMPDIR"] = command.folder;
  return {.command = std::move(command), .file_rules = file_rules_};
}

/// Gives a child the guard for files, and its GPU.
void CleanRoom::equip(Child& child, const Gpu& gpu) const {
  child.preloads.insert(child.preloads.begin(), "rocwheel-files.so");
  if (mode_ == Mode::watch) child.preloads.emplace_back("rocwheel-dlopens.so");
  if (gpu.kind == GpuKind::real) return;
  io::Environment& variables = child.command.environment;
  std::erase_if(variables, [&](const auto& variable) {
    return io::matches_any(verification_facts().gpu_choice, variable.first) &&
           !installed_.options.variables.contains(variable.first);
  });
  for (const std::string& setting : gpu.variables)
    variables[setting.substr(0, setting.find('='))] = setting.substr(setting.find('=') + 1);
  child.preloads.push_back(gpu.preload);
  child.file_rules = Pairs<Rule>(gpu.file_rules.bytes() + child.file_rules.bytes());
  for (const std::string& glob : verification_facts().gpu_notes) {
    io::make_folders(gpu.file_rules.last(Rule::virtual_root) + io::parent_of(glob));
    child.file_rules.add(Rule::virtual_path, glob);
  }
}

ProbeRun CleanRoom::start(Child child, const Pairs<Job>& job, Judge* judge) const {
  Pairs<Rule> library_rules = library_rules_;
  Strings names;
  for (const std::string& preload : child.preloads) {
    library_rules.add(Rule::preload, preload.starts_with('/') ? preload : scratch_ / preload);
    names.push_back(io::file_name(preload));
  }
  if (!names.empty()) child.command.environment["LD_PRELOAD"] = io::join(names, ":");
  if (job.size() != 0) hand_over(child.command, probe::kJobVariable, job.bytes());
  hand_over(child.command, probe::kLibraryRulesVariable, library_rules.bytes());
  hand_over(child.command, probe::kFileRulesVariable, child.file_rules.bytes());
  const std::string events = hand_over(child.command, probe::kEventsVariable, "");
  const io::Outcome outcome = io::run(child.command);
  return judge(installed_, Pairs<Event>(io::read_if_present(events)), outcome);
}

ProbeRun CleanRoom::run(const Pairs<Job>& job, const Gpu& gpu) const {
  Strings arguments =
      has_python() ? Strings{python_, scratch_ / "driver.py"} : Strings{scratch_ / "rocwheel-probe-host"};
  arguments.push_back(scratch_ / "rocwheel-probe.so");
  Child child = prepare(arguments, has_python() && job.contains(Job::loader));
  if (job.contains(Job::kernels_of)) child.preloads.emplace_back("rocwheel-kernels.so");
  if (job.contains(Job::call)) child.file_rules.add(Rule::report_absent);
  equip(child, gpu);
  return start(std::move(child), job, judge_probe);
}

ProbeRun CleanRoom::run_program(const Gpu& gpu) const {
  Child child = prepare(program_command(), false);
  child.command.folder.clear();
  child.command.environment.erase("LD_BIND_NOW");  // Its plug-ins may count on lazy binding.
  if (installed_.artifact.wheel || child.command.arguments[0] == python_) {
    std::string& path = child.command.environment["PYTHONPATH"];  // For sitecustomize.py.
    path = path.empty() ? scratch_.path() : scratch_.path() + ":" + path;
  }
  equip(child, gpu);
  return start(std::move(child), {}, judge_program);
}

ProbeRun CleanRoom::link(const scan::Node& program) const {
  // Given to the loader, not run, so that a file with no execute bit or an odd interpreter is no risk.
  const std::string loader = elf::File(io::open_file(io::own_program())).linkage().interpreter.value_or("");
  Child child = prepare({loader, installed_.path_of(program)}, false);
  child.command.environment["LD_TRACE_LOADED_OBJECTS"] = child.command.environment["LD_WARN"] = "1";
  return start(std::move(child), {}, judge_listing);
}

}  // namespace rocwheel::verify
