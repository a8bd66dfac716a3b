#include "scan/python/interpreter.hpp"

#include "io/error.hpp"
#include "io/files.hpp"
#include "io/path.hpp"
#include "io/system.hpp"
#include "policy/policy.hpp"

namespace rocwheel::scan {
namespace {

constexpr double kSecondsForPythonToStart = 300;

struct Interpreter {
  std::string path, kind, abi_flags;
  unsigned minor = 0;
};

std::optional<Interpreter> ask_interpreter(const RunPython& run) {
  const std::string code =
      "import sys, _imp; print('\\n'.join(['', sys.executable, sys.implementation.name, "
      "str(sys.version_info[1]), "
      // Windows has no abiflags.
      "getattr(sys, 'abiflags', 't' * ('t-' in _imp.extension_suffixes()[0])) + '.']))";
  const io::Outcome outcome = run({"-I", "-X", "utf8", "-c", code});
  const Strings lines = io::words(outcome.output, "\r\n");
  if (!outcome.ok() || lines.size() < 4) return std::nullopt;
  const auto last = lines.end() - 4;
  return Interpreter{.path = last[0],
                     .kind = last[1] == "pypy" ? "pp" : "cp",
                     .abi_flags = last[3].substr(0, last[3].size() - 1),
                     .minor = static_cast<unsigned>(io::parse_number(last[2]).value_or(0))};
}

std::optional<Interpreter> identify_interpreter(const std::string& name) {
  const std::string program = name.empty() ? "" : io::find_program(name);
  if (program.empty()) return std::nullopt;
  return ask_interpreter([&](Strings arguments) {
    arguments.insert(arguments.begin(), program);
    return io::run({.arguments = arguments, .timeout_seconds = kSecondsForPythonToStart});
  });
}

[[noreturn]] void refuse_interpreter(const std::string& named) {
  refuse("--python {}: this is not a Python 3 that runs. Name an interpreter", named);
}

bool can_import(const Interpreter& python, const archive::WheelName& wheel) {
  const bool is_stable = has(wheel.abis, io::contains(python.abi_flags, "t") ? "abi3t" : "abi3");
  const std::string own = fmt::format("{}3{}", python.kind, python.minor);
  const auto fits = [&](const std::string& tag) {
    if (tag == "py3" || tag == own) return true;
    const bool onwards = tag.starts_with("py3") || (tag.starts_with(python.kind + "3") && is_stable);
    return onwards && io::parse_number(tag.substr(3)).value_or(99) <= python.minor;
  };
  const bool abi =
      python.kind == "pp" || has(wheel.abis, "none") || has(wheel.abis, own + python.abi_flags) || is_stable;
  return python.minor >= kOldestPython && abi && std::ranges::any_of(wheel.pythons, fits);
}

Strings list_interpreter_names(const std::optional<archive::Wheel>& wheel) {
  // The launcher of `python -m rocwheel` says which interpreter ran it.
  Strings names = {io::environment("ROCWHEEL_LAUNCHED_BY"), "python3", "python"};
  for (const std::string& tag : wheel.value_or(archive::Wheel{}).name.abis) {
    if (tag.starts_with("cp3")) names.push_back("python3." + tag.substr(3));
  }
  names.emplace_back("/usr/bin/python3");
  return names;
}

}  // namespace

Interpreters find_interpreters(const std::string& named, const std::optional<archive::Wheel>& wheel) {
  Interpreters found;
  const Strings names = named.empty() ? list_interpreter_names(wheel) : Strings{named};
  for (const std::string& name : names) {
    const std::optional<Interpreter> python = identify_interpreter(name);
    if (!python) continue;
    if (found.usual.empty()) found.usual = python->path;
    if (!wheel || can_import(*python, wheel->name)) return {found.usual, python->path};
  }
  if (found.usual.empty() && !named.empty()) refuse_interpreter(named);
  return found;
}

bool suits(const std::string& named, const RunPython& run, const std::optional<archive::Wheel>& wheel) {
  const std::optional<Interpreter> python = ask_interpreter(run);
  if (!python) refuse_interpreter(named);
  return !wheel || can_import(*python, wheel->name);
}

Strings list_site_folders(const std::string& named, const std::optional<archive::Wheel>& wheel) {
  if (policy::is_windows_name(named) && !io::host_is_windows())
    return {io::join_path(io::parent_of(io::absolute_path(named)), "Lib/site-packages")};
  const Interpreters found = find_interpreters(named, wheel);
  Strings pythons = {found.suited}, sites;
  add_once(pythons, found.usual);
  std::erase(pythons, "");
  const std::string code = "import os, sys; os.write(1, os.fsencode('\\n'.join(['', *sys.path, ''])))";
  for (const std::string& python : pythons) {
    const io::Outcome outcome =
        io::run({.arguments = {python, "-c", code}, .timeout_seconds = kSecondsForPythonToStart});
    for (const std::string& line : io::words(outcome.output, "\n")) {
      if (io::is_absolute(line)) add_once(sites, io::normal_path(line));
    }
  }
  return sites;
}

}  // namespace rocwheel::scan
