// Whether this machine can run the artifact, and with which interpreter.

#include <gnu/libc-version.h>

#include <set>

#include "rocwheel/io/files.hpp"
#include "rocwheel/io/path.hpp"
#include "rocwheel/scan/compatibility.hpp"
#include "room.hpp"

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

Strings loader_modules(const archive::Artifact& artifact) {
  Strings modules;
  for (const archive::Member& member : artifact.members) {
    if (io::matches_glob("_rocwheel_*.py", member.path))
      modules.push_back(member.path.substr(0, member.path.size() - 3));
  }
  return modules;
}

Strings packages_around_libraries(const Subject& subject) {
  std::set<std::string> folders;
  for (const archive::Member& member : subject.artifact.members) {
    if (subject.artifact.wheel && io::file_name(member.path) == "__init__.py")
      folders.insert(io::parent_of(subject.artifact.installed_path(member.path)));
  }
  Strings packages;
  for (const scan::Node& node : subject.graph.nodes) {
    if (!node.is_own() || !node.is_root || !node.module.empty() || node.binary->is_program) continue;
    std::string folder;
    for (const std::string& step : io::split(io::parent_of(node.location.path), "/")) {
      if (step.find_first_of(".- ") != std::string::npos) break;
      folder = io::join_path(folder, step);
      if (folder.empty() || !folders.contains(folder)) continue;
      add_once(packages, io::replace_all(folder, "/", "."));
      break;
    }
  }
  return packages;
}

std::string lay_out(const archive::Artifact& artifact, const io::ScratchFolder& scratch) {
  if (artifact.kind == archive::Kind::folder) return io::real_path(artifact.stored_at);
  std::string root = scratch / (artifact.wheel ? "unpacked/lib/python/site-packages" : "unpacked");
  if (artifact.kind == archive::Kind::binary) {
    io::write_file(io::join_path(root, artifact.members[0].path), *artifact.members[0].content, 0755);
  } else {
    archive::unpack(artifact, root);
  }
  return root;
}

Strings absent_externals(const Subject& subject) {
  Strings names;
  subject.graph.for_each_shipped_edge([&](const scan::Node&, const scan::Edge& edge) {
    const bool outside =
        edge.decision.action == policy::Action::external ||
        (edge.decision.action == policy::Action::system && subject.graph.format == scan::Format::elf);
    if (outside && edge.required && !edge.target) add_once(names, edge.need.name);
  });
  return names;
}

}  // namespace rocwheel::verify
