// The commands that auditwheel's and delvewheel's users know.

#include "cli/command_line.hpp"
#include "io/interrupt.hpp"
#include "io/log.hpp"
#include "report/audit.hpp"

namespace rocwheel::cli {
namespace {

int show(const Command& command) {
  const api::Inputs& inputs = command.request.inputs;
  for (const std::string& path : command.request.inputs.paths) {
    const std::string name = io::file_name(path);
    try {
      const archive::Artifact artifact = archive::open_artifact(path, inputs.search.limits);
      const policy::Policy policy = policy::load("manylinux", inputs.policy);
      const scan::Graph graph = scan::Scanner(artifact, {inputs.search}).scan(policy);
      if (!graph.nodes.empty()) {
        print((command.json ? report::show_as_json : report::show_as_text)(name, graph, scan::assess(graph),
                                                                           command.request.plan.check_isa));
      } else if (command.request.allow_pure && graph.architecture.empty()) {
        print(command.json ? report::show_error_as_json(name, "", true)
                           : io::printable(name) + " is a pure Python wheel.\n");
      } else {
        fail(
            "{}: it holds no program or shared library for its platform. For a pure wheel, pass "
            "--allow-pure-python-wheel",
            path);
      }
    } catch (const Error& error) {
      if (!command.json || error.failure() != Failure::error || io::pending_signal() != 0) throw;
      print(report::show_error_as_json(name, error.what(), false));  // auditwheel's form, not ours.
      io::log_error(error.what());
      return 1;
    }
  }
  return 0;
}

int lddtree(const Command& command) {
  const api::Inputs& inputs = command.request.inputs;
  const std::string& path = command.request.inputs.paths[0];
  const archive::Artifact artifact = archive::open_artifact(path, inputs.search.limits);
  const policy::Policy policy = policy::load("manylinux", inputs.policy);
  const scan::Graph graph = scan::Scanner(artifact, {inputs.search}).scan(policy);
  if (!graph.damaged.empty()) fail("{}", graph.damaged[0].second);
  if (artifact.kind != archive::Kind::binary || graph.nodes.empty())
    fail("{}: this is not a program or shared library. For an archive, use rocwheel audit", path);
  print(report::lddtree_as_json(io::real_path(io::parent_of(io::absolute_path(path))), graph));
  return 0;
}

int needed(const Command& command) {
  const std::string& path = command.request.inputs.paths[0];
  const std::optional<scan::Binary> binary = scan::read_binary(io::open_file(path));
  if (!binary) fail("{}: this is not a program or shared library. For an archive, use rocwheel audit", path);
  const auto is_imported = [](const scan::Need& need) { return need.link != scan::Link::forwarded; };
  Strings names = list_where(binary->needs, is_imported, &scan::Need::name);
  std::ranges::sort(names, {}, [](const std::string& name) { return io::lower(name); });
  for (const std::string& name : names) print(io::printable(name) + "\n");
  return 0;
}

}  // namespace

void add_peers(CommandLine& line) {
  line.add("patch", "Edit an ELF file's RPATH, SONAME or dependencies, as patchelf does",
           "");  // Listed here, and parsed on its own.

  Command& shows = line.add("show", "Show a wheel's platform tag and outside libraries, as auditwheel does",
                            "  rocwheel show --json dist/pkg-*.whl");
  shows.operands("WHEEL", "Wheels", Command::kAnyNumber);
  shows.add_json_flag();
  shows.add_flags_of(policy::kShow);
  shows.run = [&] { return show(shows); };

  Command& tree = line.add("lddtree", "Print a binary's dependencies as JSON, as auditwheel does",
                           "  rocwheel lddtree build/_ext.so");
  tree.operands("FILE", "A program or shared library", 1);
  tree.add_flags_of(policy::kLddTree);
  tree.run = [&] { return lddtree(tree); };

  Command& needs = line.add("needed", "List a binary's direct dependencies, as delvewheel does",
                            "  rocwheel needed _ext.pyd");
  needs.operands("FILE", "A program or shared library", 1);
  needs.run = [&] { return needed(needs); };
}

}  // namespace rocwheel::cli
