// Loads a Windows artifact under Wine: with a Windows Python if the user names one, and else with a tiny
// program that opens each module, beside an empty stand-in for the interpreter's DLL.

#include <set>

#include "checks.hpp"
#include "rocwheel/io/files.hpp"
#include "rocwheel/io/path.hpp"
#include "rocwheel/io/process.hpp"
#include "rocwheel/io/scratch.hpp"
#include "rocwheel/pe/edit.hpp"

namespace rocwheel::verify {
namespace {

std::string windows_path(const std::string& path) { return "Z:" + io::replace_all(path, "/", "\\"); }

class Wine {
 public:
  Wine(const Subject& subject, std::string program) : program_(std::move(program)), root_(subject.root) {
    command_.timeout_seconds = subject.options.timeout_seconds;
    command_.folder = scratch_.path();
    own_prefix_ = command_.environment.try_emplace("WINEPREFIX", scratch_ / "prefix").second;
    command_.environment["WINEDEBUG"] = "-all,err+module";
    command_.environment["WINEDLLOVERRIDES"] = "mscoree,mshtml=";  // No offers to install .NET and a browser.
    command_.environment["LC_ALL"] = "C.UTF-8";
    command_.environment["PYTHONDONTWRITEBYTECODE"] = "1";
    for (const char* name : {"DISPLAY", "WINEPATH", "HIP_PATH", "PYTHONPATH", "PYTHONHOME"})
      command_.environment.erase(name);
  }
  Wine(const Wine&) = delete;
  Wine& operator=(const Wine&) = delete;

  /// Wine's server leaves our process group, and would outlive the prefix.
  ~Wine() {
    try {
      const std::string server = io::find_program("wineserver");
      for (const char* flag : {"-k", "-w"}) {
        if (own_prefix_ && !server.empty()) io::run({{server, flag}, command_.environment, "", 30});
      }
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the server also ends once it is idle.
    }
  }

  io::Outcome run(const Strings& arguments, const Strings& folders) {
    io::Command command = command_;
    command.arguments = {program_};
    append(command.arguments, arguments);
    command.environment["WINEPATH"] = io::join(folders, ";");
    return io::run(command);
  }

  [[nodiscard]] const io::ScratchFolder& scratch() const { return scratch_; }
  [[nodiscard]] std::string path_of(const std::string& installed) const {
    return windows_path(io::normal_path(io::join_path(root_, installed)));
  }

 private:
  std::string program_;
  io::ScratchFolder scratch_;
  std::string root_;
  io::Command command_;
  bool own_prefix_ = false;
};

Check load_with_tester(const Subject& subject, Wine& wine) {
  Strings paths;
  Strings members;
  std::set<std::string> folders = {windows_path(wine.scratch().path())};
  std::set<std::string> stand_ins;
  for (const scan::Node& node : subject.nodes()) {
    if (!node.is_own() || node.binary->is_program) continue;
    paths.push_back(wine.path_of(node.location.path));
    members.push_back(node.member);
    folders.insert(wine.path_of(io::parent_of(node.location.path)));
    for (const scan::Need& need : node.binary->needs) {
      if (io::is_plain_name(need.name) && io::matches_glob("python[0-9]*.dll", io::lower(need.name)))
        stand_ins.insert(io::lower(need.name));
    }
  }
  if (paths.empty()) return skipped(Kind::load, "it has no DLLs to load");
  for (const std::string& name : stand_ins) io::write_file(wine.scratch() / name, pe::make_empty_dll());
  // An exit code is one byte, so the files go in batches.
  constexpr std::ptrdiff_t kBatch = 50;
  for (std::ptrdiff_t first = 0; first < std::ssize(paths); first += kBatch) {
    const std::string tester = wine.scratch() / fmt::format("tester{}.exe", first);
    const Strings batch(paths.begin() + first, paths.begin() + std::min(first + kBatch, std::ssize(paths)));
    io::write_file(tester, pe::make_load_tester(batch), 0700);
    const io::Outcome outcome = wine.run({tester}, {folders.begin(), folders.end()});
    if (outcome.ok()) continue;
    const bool named = outcome.exit_code >= 1 && outcome.exit_code <= std::ssize(batch);
    const std::string what =
        named ? members[static_cast<std::size_t>(first + outcome.exit_code - 1)] + " does not load under Wine"
              : "Wine " + outcome.describe();
    return failed(Kind::load, what + quote_output(outcome.output));
  }
  return passed(
      Kind::load,
      fmt::format(
          "opened {} under Wine{}", io::count_of(paths.size(), "DLL"),
          stand_ins.empty()
              ? ""
              : ", with an empty stand-in for Python's; name a Windows Python with --python to import them"));
}

Check run_with_python(const Subject& subject, Wine& wine, Kind kind) {
  const std::string script =
      "import sys, importlib; sys.path[0] = sys.argv[1]; [importlib.import_module(m) for m in sys.argv[3:]]; "
      "exec(open(sys.argv[2], encoding='utf-8').read(), {'__name__': '__main__'})";
  Strings arguments = {io::absolute_path(subject.options.python), "-c", script, wine.path_of(""),
                       windows_path(wine.scratch() / "code.py")};
  io::write_file(wine.scratch() / "code.py", kind == Kind::run ? subject.options.code : "");
  std::size_t modules = 0;
  for (const scan::Node& node : subject.nodes()) {
    if (node.module.empty() || kind == Kind::run) continue;
    arguments.push_back(node.module);
    ++modules;
  }
  const io::Outcome outcome = wine.run(arguments, {});
  if (!outcome.ok())
    return failed(kind, "Python under Wine " + outcome.describe() + quote_output(outcome.output));
  return passed(kind, kind == Kind::run
                          ? "the code ran to its end under Wine"
                          : fmt::format("imported {} under Wine", io::count_of(modules, "module")));
}

}  // namespace

Check check_under_wine(const Subject& subject, Kind kind) {
  const std::string program = io::find_program(io::find_program("wine").empty() ? "wine64" : "wine");
  const bool has_python = io::lower(subject.options.python).ends_with(".exe");
  if (program.empty()) return skipped(kind, "it is for Windows, and Wine is not installed");
  if (subject.graph.architecture != "win_amd64") return skipped(kind, "only win_amd64 is run under Wine");
  if (const Strings absent = absent_externals(subject); !absent.empty()) {
    return skipped(kind, io::abridge(absent, 3) + " is to come from outside, and Wine does not have it");
  }
  if (kind == Kind::run && !has_python)
    return skipped(kind, "it needs a Windows Python. Name a python.exe with --python");
  if (has_python && !io::is_file(subject.options.python))
    refuse("--python {}: there is no such file", subject.options.python);
  Wine wine(subject, program);
  return has_python ? run_with_python(subject, wine, kind) : load_with_tester(subject, wine);
}

}  // namespace rocwheel::verify
