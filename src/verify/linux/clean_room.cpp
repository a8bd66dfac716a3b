#include "verify/linux/clean_room.hpp"

#include "io/system.hpp"

namespace rocwheel::verify {

CleanRoom::CleanRoom(const InstalledArtifact& installed, std::string python, Mode mode)
    : Room(installed, std::move(python)), mode_(mode) {
  rules_.add(Rule::inside, io::escape_glob(installed.top()) + "/*");
  rules_.add(Rule::scratch, io::escape_glob(scratch_.path()) + "/*");
  rules_.add(Rule::notes, make_folder());
  if (has_python()) enter_environment();
  add_rules_for_libraries(installed, rules_);
  if (mode == Mode::guard) {
    add_rules_for_files(installed, rules_);
  } else {
    rules_.add(Rule::trace);
    // These open files for whoever calls them.
    for (const char* glob :
         {"rocwheel-files.so", "libc.so*", "libstdc++*", "libc++*", "libsqlite3*", "libz.*"})
      rules_.add(Rule::plumbing, glob);
  }
}

void CleanRoom::enter_environment() {
  const std::string prefix = installed_.artifact.wheel ? installed_.top() : make_folder();
  const io::Outcome made = io::run(
      {{python_, "-B", scratch_ / "make_environment.py", prefix}, clean_environment(installed_, true)});
  if (!made.ok()) {
    throw Error(Failure::unavailable,
                fmt::format("no environment can be made from {}. Name another interpreter with --python{}",
                            python_, quote_output(made.output)));
  }
  python_ = prefix + "/bin/python";
  Pairs<Job>(io::read_if_present(scratch_ / "job")).for_each([&](Job key, const std::string& path) {
    if (key == Job::folder || key == Job::owned)
      rules_.add(Rule::site, io::escape_glob(io::real_path(path)) + (io::is_file(path) ? "" : "/*"));
  });
}

io::Command CleanRoom::prepare(Strings arguments, bool has_loader) const {
  io::Environment variables =
      mode_ == Mode::guard ? clean_environment(installed_, has_loader) : io::current_environment();
  Strings folders = io::words(variables["LD_LIBRARY_PATH"], ":");  // The child works in another folder.
  for (std::string& folder : folders) folder = folder.starts_with('$') ? folder : io::absolute_path(folder);
  variables["LD_LIBRARY_PATH"] = io::join(folders, ":");
  if (folders.empty()) variables.erase("LD_LIBRARY_PATH");
  if (has_python() && (installed_.artifact.wheel || arguments[0] == python_))
    variables["PATH"] = io::parent_of(python_) + ":" + variables["PATH"];
  variables["LD_AUDIT"] = scratch_ / "rocwheel-guard.so";
  // The scratch environment has the folders of PYTHONPATH. The user's home has none of our files.
  std::erase_if(variables, [](const auto& variable) {
    return io::matches_any({"XDG_*_HOME", "PYTHONPATH", "PYTHONHOME"}, variable.first);
  });
  variables["HOME"] = variables["TMPDIR"] = make_folder();
  return make_command(std::move(arguments), std::move(variables));
}

void CleanRoom::attach(const Gpu& gpu, io::Environment& variables, Pairs<Rule>& rules) const {
  std::erase_if(variables, [&](const auto& variable) {
    return io::matches_any(verification_facts().gpu_choice, variable.first) &&
           !installed_.options.variables.contains(variable.first);
  });
  for (const std::string& setting : gpu.variables)
    variables[setting.substr(0, setting.find('='))] = setting.substr(setting.find('=') + 1);
  rules = Pairs<Rule>(rules.bytes() + gpu.rules.bytes());
  for (const std::string& glob : verification_facts().gpu_notes) {
    io::make_folders(gpu.rules.last(Rule::virtual_root) + io::parent_of(glob));
    rules.add(Rule::virtual_path, glob);
  }
  rules.add(Rule::preload, gpu.preload.starts_with('/') ? gpu.preload : scratch_ / gpu.preload);
}

ProbeRun CleanRoom::start(io::Command command, Pairs<Job> job, const Gpu& gpu, Judge* judge) const {
  Pairs<Rule> rules = rules_;
  if (job.contains(Job::call)) rules.add(Rule::report_absent);
  rules.add(Rule::preload, scratch_ / "rocwheel-files.so");
  if (job.contains(Job::kernels_of)) rules.add(Rule::preload, scratch_ / "rocwheel-kernels.so");
  if (mode_ == Mode::watch) rules.add(Rule::preload, scratch_ / "rocwheel-dlopens.so");
  if (gpu.kind != GpuKind::real) attach(gpu, command.environment, rules);
  command.environment["LD_PRELOAD"] = io::join(list_of(rules.all(Rule::preload), io::file_name), ":");
  if (mode_ == Mode::watch) job.add(Job::trace);
  const std::string folder = hand_over(command, job);
  rules.add(Rule::events, folder + "/events");
  for (const auto& [name, value] : command.environment) {
    if (value != io::environment(name)) rules.add(Rule::variable, io::join({name, value}, "="));
  }
  io::write_file(folder + "/rules", rules.bytes());
  const io::Outcome outcome = io::run(command);
  return judge(installed_, Pairs<Event>(io::read_if_present(folder + "/events")), outcome);
}

ProbeRun CleanRoom::run(const Pairs<Job>& job, const Gpu& gpu) const {
  Strings arguments =
      has_python() ? Strings{python_, scratch_ / "driver.py"} : Strings{scratch_ / "rocwheel-probe-host"};
  arguments.push_back(scratch_ / "rocwheel-probe.so");
  return start(prepare(arguments, has_python() && installed_.loader.is_needed), job, gpu, judge_probe);
}

ProbeRun CleanRoom::run_program(const Gpu& gpu) const {
  io::Command command = prepare(program_command(), false);
  command.folder.clear();
  command.environment.erase("LD_BIND_NOW");  // Its plug-ins may count on lazy binding.
  return start(std::move(command), {}, gpu, judge_program);
}

ProbeRun CleanRoom::link(const scan::Node& program) const {
  // Given to the loader, not run, so that a file with no execute bit or an odd interpreter is no risk.
  const std::string loader = elf::File(io::open_file(io::own_program())).linkage().interpreter.value_or("");
  io::Command command = prepare({loader, installed_.path_of(program)}, false);
  command.environment["LD_TRACE_LOADED_OBJECTS"] = command.environment["LD_WARN"] = "1";
  return start(std::move(command), {}, {}, judge_listing);
}

}  // namespace rocwheel::verify
