#include "host.hpp"

#include "entry_points.hpp"
#include "io/system.hpp"
#include "rocwheel/io/files.hpp"
#include "rocwheel/io/path.hpp"
#include "rocwheel/scan/compatibility.hpp"
#include "scan/interpreter.hpp"
#include "verify/program.hpp"

namespace rocwheel::verify {
namespace {

Host find_python(const Subject& subject) {
  const auto& wheel = subject.artifact.wheel;
  const std::string& chosen = subject.options.python;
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

Host inspect_host(const Subject& subject) {
  const scan::Graph& graph = subject.graph;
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
  const bool runs_script = !subject.options.program.empty() && needs_python(find_program_member(subject));
  if (!loader_modules(subject.artifact).empty() || !subject.options.code.empty() || runs_script ||
      std::ranges::any_of(graph.nodes, is_module))
    return find_python(subject);
  // Without a Python that suits, the libraries can still be opened.
  return {"", packages_around_libraries(subject).empty() ? "" : find_python(subject).python};
}

}  // namespace rocwheel::verify
