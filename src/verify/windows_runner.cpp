#include "windows_runner.hpp"

#include "io/system.hpp"
#include "rocwheel/io/files.hpp"
#include "rocwheel/io/path.hpp"
#include "rocwheel/io/scratch.hpp"

namespace rocwheel::verify {
namespace {

class Natively final : public WindowsRunner {
 public:
  [[nodiscard]] io::Outcome run(io::Command command, const Strings& folders) const override {
    Strings path = folders;
    append(path, {io::environment("SYSTEMROOT") + "\\System32", io::environment("SYSTEMROOT")});
    command.environment["PATH"] = io::join(path, ";");
    return io::run(command);
  }
  [[nodiscard]] std::string spell(const std::string& path) const override {
    return io::replace_all(path, "/", "\\");
  }
  [[nodiscard]] std::string_view where() const override { return ""; }
};

class Wine final : public WindowsRunner {
 public:
  explicit Wine(std::string program) : program_(std::move(program)), prefix_(io::environment("WINEPREFIX")) {
    if (prefix_.empty()) prefix_ = scratch_.emplace() / "prefix";
  }
  Wine(const Wine&) = delete;
  Wine& operator=(const Wine&) = delete;

  /// Wine's server leaves our process group, and would outlive a prefix of our own.
  ~Wine() override {
    try {
      const std::string server = io::find_program("wineserver");
      io::Environment variables = io::current_environment();
      variables["WINEPREFIX"] = prefix_;
      for (const char* flag : {"-k", "-w"}) {
        if (scratch_ && !server.empty() && io::exists(prefix_)) io::run({{server, flag}, variables, "", 30});
      }
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the server also ends once it is idle.
    }
  }

  [[nodiscard]] io::Outcome run(io::Command command, const Strings& folders) const override {
    command.arguments[0] = spell(command.arguments[0]);
    command.arguments.insert(command.arguments.begin(), program_);
    io::Environment& variables = command.environment;
    for (const char* name : {"DISPLAY", "WAYLAND_DISPLAY", "PYTHONPATH"}) {
      if (variables.contains(name) && variables.at(name) == io::environment(name)) variables.erase(name);
    }
    variables["WINEPREFIX"] = prefix_;
    variables["WINEPATH"] = io::join(folders, ";");
    variables["WINEDEBUG"] = "-all,err+module";
    variables["WINEDLLOVERRIDES"] =
        "mscoree,mshtml,winedbg.exe=";  // No offers of .NET, a browser or a debugger.
    variables["LC_ALL"] = "C.UTF-8";
    return io::run(command);
  }
  [[nodiscard]] std::string spell(const std::string& path) const override {
    return "Z:" + io::replace_all(path, "/", "\\");
  }
  [[nodiscard]] std::string_view where() const override { return " under Wine"; }

 private:
  std::string program_, prefix_;
  std::optional<io::ScratchFolder> scratch_;
};

}  // namespace

std::unique_ptr<WindowsRunner> find_windows_runner() {
  if (io::host_is_windows()) return std::make_unique<Natively>();
  const std::string wine = io::find_program(io::find_program("wine").empty() ? "wine64" : "wine");
  return wine.empty() ? nullptr : std::make_unique<Wine>(wine);
}

}  // namespace rocwheel::verify
