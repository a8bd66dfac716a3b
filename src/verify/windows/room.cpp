#include "verify/windows/room.hpp"

#include "formats/pe/file.hpp"
#include "io/system.hpp"
#include "policy/releases.hpp"
#include "scan/python/interpreter.hpp"
#include "verify/machine.hpp"

namespace rocwheel::verify {

WindowsRoom::WindowsRoom(const InstalledArtifact& installed) : Room(installed, "") {
  if (!io::host_is_windows()) wine_ = io::find_program(io::find_program("wine").empty() ? "wine64" : "wine");
  if (!io::host_is_windows() && wine_.empty()) {
    obstacle_ = "it is for Windows, and Wine is not installed";
  } else if (installed.graph.architecture != "win_amd64") {
    obstacle_ = fmt::format("only win_amd64 is run{}", where());
  } else {
    find_python();
  }
}

/// Wine's server leaves our process group, and would outlive a prefix of our own.
WindowsRoom::~WindowsRoom() {
  try {
    const std::string server = io::find_program("wineserver");
    if (server.empty() || !io::exists(scratch_ / "prefix")) return;
    io::Environment variables = io::current_environment();
    variables["WINEPREFIX"] = scratch_ / "prefix";
    for (const char* flag : {"-k", "-w"}) io::run({{server, flag}, variables, "", 30});
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the server also ends once it is idle.
  }
}

std::string_view WindowsRoom::where() const { return wine_.empty() ? "" : " under Wine"; }

std::string WindowsRoom::spell(const std::string& path) const {
  return (wine_.empty() ? "" : "Z:") + io::replace_all(path, "/", "\\");
}

void WindowsRoom::put_under_wine(io::Command& command, const Strings& folders) const {
  command.arguments[0] = spell(command.arguments[0]);
  command.arguments.insert(command.arguments.begin(), wine_);
  // Debian's Wine has no preloader, and exits at once if a random heap lies where Windows has its shared
  // page.
  command.has_fixed_addresses = true;
  io::Environment& variables = command.environment;
  for (const char* name : {"DISPLAY", "WAYLAND_DISPLAY"}) variables.erase(name);
  if (io::environment("WINEPREFIX").empty()) variables["WINEPREFIX"] = scratch_ / "prefix";
  variables["WINEPATH"] = io::join(folders, ";");
  variables["WINEDEBUG"] = "-all,err+module";
  variables["WINEDLLOVERRIDES"] =
      "mscoree,mshtml,winedbg.exe=";  // No offers of .NET, a browser or a debugger.
  variables["LC_ALL"] = "C.UTF-8";
}

void WindowsRoom::find_python() {
  const std::string& named = installed_.options.python;
  const std::optional<archive::Wheel>& wheel = installed_.artifact.wheel;
  python_advice_ = "name a Windows Python with --python";
  if (!wheel && installed_.options.code.empty() && !installed_.graph.has_modules()) return;
  if (io::host_is_windows()) {
    python_ = scan::find_interpreters(named, wheel).suited;
  } else if (io::lower(named).ends_with(".exe")) {
    if (!io::is_file(named)) refuse("--python {}: there is no such file", named);
    const auto run = [&](Strings arguments) {
      arguments.insert(arguments.begin(), io::absolute_path(named));
      return start(prepare(arguments), {});
    };
    if (scan::suits(named, run, wheel)) python_ = io::absolute_path(named);
  }
  if (io::lower(named).ends_with(".exe"))
    python_advice_ = fmt::format("{} does not suit its tags; name another with --python", named);
  if (!installed_.options.install_requirements || !has_python()) return;
  if (!io::host_is_windows())
    refuse(
        "{}: --install-requirements for a Windows wheel needs rocwheel on Windows. Install them into the "
        "Python that you name, and drop the flag",
        installed_.artifact.path);
  python_ = install_requirements(installed_, python_, make_folder());
}

Strings WindowsRoom::list_outside_folders(bool with_providers) const {
  Strings folders;
  for (const scan::Node& node : installed_.graph.nodes) {
    if (!node.is_own() && (with_providers || node.decision.provider.empty()))
      add_once(folders, spell(io::parent_of(node.location.path)));
  }
  return folders;
}

Strings WindowsRoom::list_own_folders() const {
  Strings folders;
  for (const scan::Node& node : installed_.graph.nodes) {
    if (node.is_own()) add_once(folders, spell(io::parent_of(installed_.path_of(node))));
  }
  return folders;
}

io::Command WindowsRoom::prepare(const Strings& arguments) const {
  io::Environment variables = clean_environment(installed_, true);
  if (!installed_.options.scan.rocm_path.empty() && variables.contains("ROCM_PATH"))
    variables["HIP_PATH"] = variables.at("ROCM_PATH");
  for (const std::string& name : policy::releases().variables) {
    if (variables.contains(name) && io::is_folder(variables.at(name)))
      variables[name] = spell(io::real_path(variables.at(name)));
  }
  std::string& path = variables["PYTHONPATH"];
  path = spell(installed_.root) + (path.empty() || !wine_.empty() ? "" : ";" + path);
  variables["PYTHONIOENCODING"] = "utf-8";
  return make_command(arguments, std::move(variables));
}

/// With the host's spelling of the folder that it is installed in, which messages leave out.
std::string WindowsRoom::respell_artifact(const std::string& text) const {
  const std::string root = spell(installed_.root) + "\\";
  const std::string as_quoted = io::replace_all(root, "\\", "\\\\");
  return io::replace_all(io::replace_all(text, as_quoted, installed_.root + "/"), root,
                         installed_.root + "/");
}

io::Outcome WindowsRoom::start(io::Command command, const Strings& folders) const {
  if (wine_.empty()) {
    Strings path = folders;
    append(path, {io::environment("SYSTEMROOT") + "\\System32", io::environment("SYSTEMROOT")});
    command.environment["PATH"] = io::join(path, ";");
  } else {
    put_under_wine(command, folders);
  }
  io::Outcome outcome = io::run(command);
  outcome.output = io::replace_all(respell_artifact(outcome.output), installed_.root + "/", "");
  return outcome;
}

ProbeRun WindowsRoom::run(const Pairs<Job>& job, const Gpu& /*gpu*/) const {
  if (job.contains(Job::code) && !has_python()) return {.obstacle = "it needs a Python: " + python_advice_};
  // The load check judges the searches. For a check of the GPU, the DLLs may be found by any means.
  const bool needs_probe = job.contains(Job::compile) || job.contains(Job::launch);
  Strings folders = list_outside_folders(!has_python());
  Pairs<Job> whole = job;
  for (const std::string& folder : folders) whole.add(Job::dll_folder, folder);
  if (needs_probe) append(folders, list_own_folders());

  Strings arguments = has_python() ? Strings{python_, spell(scratch_ / "windows_driver.py")}
                                   : Strings{scratch_ / "rocwheel-probe-host.exe"};
  if (needs_probe) arguments.push_back(spell(scratch_ / "rocwheel-probe.dll"));
  io::Command command = prepare(arguments);
  const std::string events = hand_over(command, whole) + "/events";
  const io::Outcome outcome = start(command, folders);
  return judge_probe(installed_, Pairs<Event>(respell_artifact(io::read_if_present(events))), outcome);
}

ProbeRun WindowsRoom::run_program(const Gpu& /*gpu*/) const {
  const archive::Member& program = find_program_member(installed_);
  const bool is_script = needs_python(program);
  if (is_script && !has_python()) return {.obstacle = "it needs a Python: " + python_advice_};
  // Wine would hand anything else to Linux.
  if (!is_script && (!pe::is_pe(*program.content) || pe::File(program.content).is_dll()))
    refuse("--run-program {}: this is not a Windows program. Name an .exe", program.path);
  io::Command command = prepare(program_command());
  command.folder.clear();
  if (is_script) command.arguments[1] = spell(command.arguments[1]);
  const io::Outcome outcome = start(command, list_outside_folders(!is_script));
  ProbeRun result{.output = outcome.output, .root = installed_.root};
  if (!outcome.ok())
    result.add_problem(fmt::format("the program {}{}", describe_ending(installed_, outcome), where()));
  return result;
}

std::string describe_absent_dlls(const InstalledArtifact& part) {
  const Strings absent = absent_externals(part);
  return absent.empty() ? "" : describe_absence(io::abridge(absent, 3));
}

}  // namespace rocwheel::verify
