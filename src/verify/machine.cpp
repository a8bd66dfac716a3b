#include "verify/machine.hpp"

#include "io/files.hpp"
#include "io/process.hpp"
#include "io/system.hpp"
#include "scan/compatibility.hpp"
#include "scan/python/interpreter.hpp"
#include "verify/jobs.hpp"
#include "verify/program.hpp"

namespace rocwheel::verify {
namespace {

Host find_python(const InstalledArtifact& installed) {
  const auto& wheel = installed.artifact.wheel;
  const std::string& chosen = installed.options.python;
  if (std::string python = scan::find_interpreters(chosen, wheel).suited; !python.empty())
    return {"", std::move(python)};
  const std::string tags =
      wheel ? fmt::format(" for {}-{}", io::join(wheel->name.pythons, "."), io::join(wheel->name.abis, "."))
            : "";
  return {chosen.empty() ? fmt::format("no Python{} was found. Name one with --python", tags)
                         : fmt::format("{} is not a Python{}", chosen, tags),
          ""};
}

}  // namespace

Host inspect_host(const InstalledArtifact& installed) {
  const scan::Graph& graph = installed.graph;
  const auto self = scan::read_binary(io::open_file(io::own_program()));
  const std::string here = self ? self->architecture : "";
  if (graph.nodes.empty()) return {"it has no binaries for its platform", ""};
  if (graph.architecture != here)
    return {fmt::format("it is for {}, and this machine is {}", graph.architecture, here), ""};
  if (graph.libc == "musl") return {"it is for musl, and the clean room needs glibc", ""};
  const scan::Compatibility found = scan::assess(graph);
  if (found.tag.version > io::glibc_version()) {
    return {fmt::format("it is {} ({}), and this machine has glibc {}", found.tag.text(), found.reason(),
                        io::format_version(io::glibc_version())),
            ""};
  }
  const auto is_module = [](const scan::Node& node) { return !node.module.empty(); };
  const bool runs_script = !installed.options.program.empty() && needs_python(find_program_member(installed));
  if (installed.loader.is_needed || !installed.options.code.empty() || runs_script ||
      std::ranges::any_of(graph.nodes, is_module))
    return find_python(installed);
  // Without a Python that suits, the libraries can still be opened.
  return {"", packages_around_libraries(installed).empty() ? "" : find_python(installed).python};
}

namespace {

struct Limit {
  io::Resource resource;
  const char* flag;  ///< Of ulimit.
  const char* what;
  unsigned unit;     ///< In which ulimit counts it.
  Strings symptoms;  ///< What the loader, Python, C++ and the runtime say when they meet it, in lower case.
};

std::string death_at(io::Resource limit) {
  return io::lower(io::Outcome{.signal = io::signal_of(limit)}.describe());
}

const std::vector<Limit>& known_limits() {
  static const Strings of_memory = {"failed to map segment",
                                    "cannot map zero-fill",
                                    "cannot allocate memory",
                                    "memoryerror",
                                    "bad_alloc",
                                    "out of memory",
                                    "outofmemory",
                                    "out_of_resources",
                                    "memory allocation",
                                    "can't start new thread",
                                    "resource temporarily unavailable"};
  static const std::vector<Limit> limits = {
      {io::Resource::address_space, "-v", "address space", 1024, of_memory},
      {io::Resource::data, "-d", "data", 1024, of_memory},
      {io::Resource::file_size,
       "-f",
       "file size",
       1024,
       {"file too large", death_at(io::Resource::file_size)}},
      {io::Resource::processor_time, "-t", "processor time", 1, {death_at(io::Resource::processor_time)}},
      {io::Resource::threads, "-u", "threads", 1, {"can't start new thread"}},
      {io::Resource::open_files, "-n", "open files", 1, {"too many open files"}}};
  return limits;
}

/// "" if it is not set.
std::string describe_limit(const Limit& limit) {
  const std::optional<std::uint64_t> value = io::limit_of(limit.resource);
  if (!value) return "";
  return fmt::format("ulimit {} is {}, which bounds its {}. Raise or lift that", limit.flag,
                     *value / limit.unit, limit.what);
}

}  // namespace

std::string find_noexec_mount(const InstalledArtifact& installed) {
  if (const io::ScratchFolder scratch; io::is_mounted_noexec(scratch.path())) {
    return fmt::format("{} is mounted noexec, so no code runs from there. Set TMPDIR to another folder",
                       io::parent_of(scratch.path()));
  }
  return io::is_mounted_noexec(installed.root)
             ? "the artifact lies on a file system that is mounted noexec. Use another folder"
             : "";
}

std::string find_limit_behind(const std::string& error) {
  const std::string text = io::lower(error);
  for (const Limit& limit : known_limits()) {
    const auto shows = [&](const std::string& symptom) { return io::contains(text, symptom); };
    if (std::string words = describe_limit(limit);
        !words.empty() && std::ranges::any_of(limit.symptoms, shows))
      return words;
  }
  return "";
}

std::string describe_memory_limit() { return find_limit_behind("out of memory"); }

}  // namespace rocwheel::verify
