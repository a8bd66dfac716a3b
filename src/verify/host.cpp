#include "host.hpp"

#include <gnu/libc-version.h>

#include "entry_points.hpp"
#include "rocwheel/io/files.hpp"
#include "rocwheel/io/path.hpp"
#include "rocwheel/scan/compatibility.hpp"

namespace rocwheel::verify {
namespace {

struct Interpreter {
  std::string path, kind, abi_flags;
  unsigned minor = 0;
};

std::optional<Interpreter> ask(const std::string& program, double timeout) {
  const std::string code =
      "import sys; print('\\n'.join(['', sys.executable, sys.implementation.name, str(sys.version_info[1]), "
      "getattr(sys, 'abiflags', '') + '.']))";
  const io::Outcome outcome =
      io::run({.arguments = {program, "-I", "-c", code}, .timeout_seconds = std::max(timeout, 60.0)});
  const Strings lines = io::words(outcome.output, "\n");
  if (!outcome.ok() || lines.size() < 4) return std::nullopt;
  const auto last = lines.end() - 4;
  return Interpreter{last[0], last[1] == "pypy" ? "pp" : "cp", last[3].substr(0, last[3].size() - 1),
                     static_cast<unsigned>(io::parse_number(last[2]).value_or(0))};
}

bool suits(const Interpreter& python, const archive::WheelName& wheel) {
  constexpr unsigned kOldestForProbe = 7;
  const std::string own = fmt::format("{}3{}", python.kind, python.minor);
  const auto fits = [&](const std::string& tag) {
    if (tag == "py3" || tag == own) return true;
    const bool onwards =
        tag.starts_with("py3") || (tag.starts_with(python.kind + "3") && has(wheel.abis, "abi3"));
    return onwards && io::parse_number(tag.substr(3)).value_or(99) <= python.minor;
  };
  const bool abi = python.kind == "pp" || has(wheel.abis, "none") ||
                   has(wheel.abis, own + python.abi_flags) ||
                   (has(wheel.abis, "abi3") && !io::contains(python.abi_flags, "t"));
  return python.minor >= kOldestForProbe && abi && std::ranges::any_of(wheel.pythons, fits);
}

Host find_python(const Subject& subject) {
  const auto& wheel = subject.artifact.wheel;
  const std::string& chosen = subject.options.python;
  // The launcher of `python -m rocwheel` says which interpreter ran it.
  Strings candidates = {io::environment("ROCWHEEL_LAUNCHED_BY"), "python3", "python"};
  for (const std::string& tag : wheel ? wheel->name.abis : Strings{}) {
    if (tag.starts_with("cp3")) candidates.push_back("python3." + tag.substr(3));
  }
  candidates.emplace_back("/usr/bin/python3");
  for (const std::string& name : chosen.empty() ? candidates : Strings{chosen}) {
    const std::string program = name.empty() ? "" : io::find_program(name);
    const auto python = program.empty() ? std::nullopt : ask(program, subject.options.timeout_seconds);
    if (!python && !chosen.empty())
      refuse("--python {}: this is not a Python 3 that runs. Name an interpreter", chosen);
    if (python && (!wheel || suits(*python, wheel->name))) return {"", python->path};
  }
  const std::string tags =
      wheel ? fmt::format(" for {}-{}", io::join(wheel->name.pythons, "."), io::join(wheel->name.abis, "."))
            : "";
  return {chosen.empty() ? fmt::format("no Python{} was found. Name one with --python", tags)
                         : fmt::format("{} is not a Python{}", chosen, tags),
          ""};
}

}  // namespace

Host inspect_host(const Subject& subject) {
  const scan::Graph& graph = subject.graph;
  const auto self = scan::read_binary(io::open_file("/proc/self/exe"));
  const std::string here = self ? self->architecture : "";
  if (graph.nodes.empty()) return {"it has no binaries for its platform", ""};
  if (graph.architecture != here)
    return {fmt::format("it is for {}, and this machine is {}", graph.architecture, here), ""};
  if (graph.libc == "musl") return {"it is for musl, and the clean room needs glibc", ""};
  const scan::Compatibility found = scan::assess(graph);
  if (found.tag.version > io::parse_version(gnu_get_libc_version())) {
    return {fmt::format("it is {} ({}), and this machine has glibc {}", found.tag.text(), found.reason(),
                        gnu_get_libc_version()),
            ""};
  }
  const auto is_module = [](const scan::Node& node) { return !node.module.empty(); };
  if (!loader_modules(subject.artifact).empty() || !subject.options.code.empty() ||
      std::ranges::any_of(graph.nodes, is_module))
    return find_python(subject);
  // Without a Python that suits, the libraries can still be opened.
  return {"", packages_around_libraries(subject).empty() ? "" : find_python(subject).python};
}

}  // namespace rocwheel::verify
