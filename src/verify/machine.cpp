#include "verify/machine.hpp"

#include <elf.h>

#include "formats/elf/file.hpp"
#include "io/files.hpp"
#include "io/system.hpp"
#include "scan/compatibility.hpp"
#include "scan/python/interpreter.hpp"
#include "verify/checks/checks.hpp"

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

/// Says which of the folders that the checks run code from forbids that, and what to do; "" if none does.
std::string find_noexec_mount(const InstalledArtifact& installed) {
  if (const io::ScratchFolder scratch; io::is_mounted_noexec(scratch.path())) {
    return fmt::format("{} is mounted noexec, so no code runs from there. Set TMPDIR to another folder",
                       io::parent_of(scratch.path()));
  }
  return io::is_mounted_noexec(installed.root)
             ? "the artifact lies on a file system that is mounted noexec. Use another folder"
             : "";
}

struct Limit {
  io::Resource resource;
  const char* flag;  ///< Of ulimit.
  const char* what;
  unsigned unit;  ///< In which ulimit counts it.
};

constexpr Limit kAddressSpace = {io::Resource::address_space, "-v", "address space", 1024},
                kData = {io::Resource::data, "-d", "data", 1024},
                kFileSize = {io::Resource::file_size, "-f", "file size", 1024},
                kProcessorTime = {io::Resource::processor_time, "-t", "processor time", 1};

/// "" if it is not set.
std::string describe_limit(const Limit& limit) {
  const std::optional<std::uint64_t> value = io::limit_of(limit.resource);
  if (!value) return "";
  return fmt::format("ulimit {} is {}, which bounds its {}. Raise or lift that", limit.flag,
                     *value / limit.unit, limit.what);
}

}  // namespace

Host inspect_host(const InstalledArtifact& installed) {
  const scan::Graph& graph = installed.graph;
  const std::string mount = find_noexec_mount(installed);
  if (!mount.empty() || graph.is_windows()) return {mount, ""};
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
  const bool runs_script = !installed.options.program.empty() && needs_python(find_program_member(installed));
  if (installed.loader.is_needed || !installed.options.code.empty() || runs_script || graph.has_modules())
    return find_python(installed);
  // Without a Python that suits, the libraries can still be opened.
  const bool has_use = !graph.requirements.empty() || !list_entries(installed).empty();
  return {"", has_use ? find_python(installed).python : ""};
}

std::string find_limit_behind(const io::Outcome& outcome) {
  for (const Limit& limit : {kFileSize, kProcessorTime}) {
    if (outcome.signal != 0 && outcome.signal == io::signal_of(limit.resource)) return describe_limit(limit);
  }
  return "";
}

std::string find_limit_too_low_for(const InstalledArtifact& installed) {
  if (describe_memory_limit().empty() || installed.graph.is_windows()) return "";
  std::uint64_t mapped = 0, writable = 0;
  for (const scan::Node& node : installed.nodes()) {
    const elf::File file(node.binary->source);
    for (const elf::Segment& segment : file.segments()) {
      if (segment.type != PT_LOAD) continue;
      mapped += segment.memory_size;
      if ((segment.flags & PF_W) != 0) writable += segment.memory_size;
    }
  }
  if (mapped > io::limit_of(kAddressSpace.resource).value_or(UINT64_MAX))
    return describe_limit(kAddressSpace);
  return writable > io::limit_of(kData.resource).value_or(UINT64_MAX) ? describe_limit(kData) : "";
}

std::string describe_memory_limit() {
  return describe_limit(io::limit_of(kAddressSpace.resource) ? kAddressSpace : kData);
}

}  // namespace rocwheel::verify
