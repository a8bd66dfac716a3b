#include "windows_room.hpp"

#include "back_ends.hpp"
#include "entry_points.hpp"
#include "facts.hpp"
#include "io/system.hpp"
#include "program.hpp"
#include "requirements.hpp"
#include "rocwheel/io/embedded.hpp"
#include "rocwheel/io/files.hpp"
#include "rocwheel/io/path.hpp"
#include "rocwheel/pe/file.hpp"
#include "rocwheel/policy/releases.hpp"
#include "rules.hpp"
#include "scan/interpreter.hpp"

namespace rocwheel::verify {

io::EmbeddedFiles embedded_files();

WindowsRoom::WindowsRoom(const Subject& subject) : subject_(subject) {
  if (!runner_) obstacle_ = "it is for Windows, and Wine is not installed";
  if (runner_ && subject.graph.architecture != "win_amd64")
    obstacle_ = fmt::format("only win_amd64 is run{}", runner_->where());
  if (!obstacle_.empty()) return;
  for (const io::EmbeddedFile& file : embedded_files())
    io::write_file(scratch_ / file.name, std::string(file.content), 0700);
  find_python();
}

void WindowsRoom::find_python() {
  const std::string& named = subject_.options.python;
  const std::optional<archive::Wheel>& wheel = subject_.artifact.wheel;
  const auto is_module = [](const scan::Node& node) { return !node.module.empty(); };
  python_advice_ = "name a Windows Python with --python";
  if (!wheel && subject_.options.code.empty() && std::ranges::none_of(subject_.graph.nodes, is_module))
    return;
  if (io::host_is_windows()) {
    python_ = scan::find_interpreters(named, wheel).suited;
  } else if (io::lower(named).ends_with(".exe")) {
    if (!io::is_file(named)) refuse("--python {}: there is no such file", named);
    const auto run = [&](Strings arguments) {
      arguments.insert(arguments.begin(), io::absolute_path(named));
      return start(arguments, {});
    };
    if (scan::suits(named, run, wheel)) python_ = io::absolute_path(named);
  }
  if (io::lower(named).ends_with(".exe"))
    python_advice_ = fmt::format("{} does not suit its tags; name another with --python", named);
  if (!subject_.options.install_requirements || !has_python()) return;
  if (!io::host_is_windows())
    refuse(
        "{}: --install-requirements for a Windows wheel needs rocwheel on Windows. Install them into the "
        "Python that you name, and drop the flag",
        subject_.artifact.path);
  python_ = install_requirements(subject_, python_, make_folder());
}

std::string WindowsRoom::make_folder() const {
  std::string folder = scratch_ / std::to_string(++folders_);
  io::make_folders(folder);
  return folder;
}

Strings WindowsRoom::list_outside_folders(bool with_providers) const {
  Strings folders;
  for (const scan::Node& node : subject_.graph.nodes) {
    if (!node.is_own() && (with_providers || node.decision.provider.empty()))
      add_once(folders, runner_->spell(io::parent_of(node.location.path)));
  }
  return folders;
}

Strings WindowsRoom::list_own_folders() const {
  Strings folders;
  for (const scan::Node& node : subject_.graph.nodes) {
    if (node.is_own()) add_once(folders, runner_->spell(io::parent_of(subject_.path_of(node))));
  }
  return folders;
}

io::Command WindowsRoom::prepare(const Strings& arguments) const {
  io::Command command{.arguments = arguments,
                      .environment = clean_environment(subject_, true),
                      .folder = make_folder(),
                      .timeout_seconds = subject_.options.timeout_seconds};
  io::Environment& variables = command.environment;
  if (!subject_.options.scan.rocm_path.empty() && variables.contains("ROCM_PATH"))
    variables["HIP_PATH"] = variables.at("ROCM_PATH");
  for (const std::string& name : policy::releases().variables) {
    if (variables.contains(name) && io::is_folder(variables.at(name)))
      variables[name] = runner_->spell(io::real_path(variables.at(name)));
  }
  for (const std::string& name : verification_facts().caches)
    variables[name] = runner_->spell(io::join_path(command.folder, name));
  variables["PYTHONDONTWRITEBYTECODE"] = variables["PYTHONUNBUFFERED"] = "1";
  variables["PYTHONIOENCODING"] = "utf-8";
  for (const auto& [name, value] : subject_.options.variables) variables[name] = value;
  return command;
}

/// With the host's spelling of the folder that it is installed in, which messages leave out.
std::string WindowsRoom::respell_artifact(const std::string& text) const {
  const std::string root = runner_->spell(subject_.root) + "\\";
  const std::string as_quoted = io::replace_all(root, "\\", "\\\\");
  return io::replace_all(io::replace_all(text, as_quoted, subject_.root + "/"), root, subject_.root + "/");
}

io::Outcome WindowsRoom::start(const io::Command& command, const Strings& folders) const {
  io::Outcome outcome = runner_->run(command, folders);
  outcome.output = io::replace_all(respell_artifact(outcome.output), subject_.root + "/", "");
  return outcome;
}

io::Outcome WindowsRoom::start(const Strings& arguments, const Strings& folders) const {
  return start(prepare(arguments), folders);
}

ProbeRun WindowsRoom::run_probe(const Pairs<Job>& job, const Gpu& /*gpu*/) const {
  // The load check judges the searches. For a check of the GPU, the DLLs may be found by any means.
  const bool needs_probe = job.contains(Job::compile) || job.contains(Job::launch);
  Strings folders = list_outside_folders(!has_python());
  Pairs<Job> whole = job;
  for (const std::string& folder : folders) whole.add(Job::dll_folder, folder);
  if (needs_probe) append(folders, list_own_folders());

  Strings arguments = has_python() ? Strings{python_, runner_->spell(scratch_ / "windows_driver.py")}
                                   : Strings{scratch_ / "rocwheel-probe-host.exe"};
  if (needs_probe) arguments.push_back(runner_->spell(scratch_ / "rocwheel-probe.dll"));
  io::Command command = prepare(arguments);
  const std::string files = make_folder();
  for (const char* variable : {probe::kJobVariable, probe::kEventsVariable}) {
    io::write_file(io::join_path(files, variable), variable == probe::kJobVariable ? whole.bytes() : "");
    command.environment[variable] = runner_->spell(io::join_path(files, variable));
  }
  const io::Outcome outcome = start(command, folders);
  return judge_probe(
      subject_,
      Pairs<Event>(respell_artifact(io::read_if_present(io::join_path(files, probe::kEventsVariable)))),
      outcome);
}

Check WindowsRoom::check_code() const {
  if (!has_python()) return skipped(Kind::run, "it needs a Python: " + python_advice_);
  const ProbeRun ran = run(job_for_code(common_part(subject_)));
  return ran.conclude(Kind::run,
                      fmt::format("the code ran to its end{}{}", runner_->where(), quote_output(ran.output)));
}

Check WindowsRoom::check_program() const {
  const archive::Member& program = find_program_member(subject_);
  const bool is_script = needs_python(program);
  if (is_script && !has_python()) return skipped(Kind::run, "it needs a Python: " + python_advice_);
  // Wine would hand anything else to Linux.
  if (!is_script && (!pe::is_pe(*program.content) || pe::File(program.content).is_dll()))
    refuse("--run-program {}: this is not a Windows program. Name an .exe", program.path);
  io::Command command = prepare(program_command(subject_, python_));
  command.folder.clear();
  if (is_script) {
    command.arguments[1] = runner_->spell(command.arguments[1]);
    command.environment["PYTHONPATH"] = runner_->spell(subject_.root);
  }
  const io::Outcome outcome = start(command, list_outside_folders(!is_script));
  const std::string ending = outcome.ok() ? "ran to its end" : describe_ending(subject_, outcome);
  return (outcome.ok() ? passed : failed)(
      Kind::run, fmt::format("the program {}{}{}", ending, runner_->where(), quote_output(outcome.output)));
}

std::string describe_absent_dlls(const Subject& part) {
  const Strings absent = absent_externals(part);
  return absent.empty()
             ? ""
             : io::abridge(absent, 3) + " is to come from outside, and this machine does not have it";
}

}  // namespace rocwheel::verify
