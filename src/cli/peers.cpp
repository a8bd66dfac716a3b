// The commands that auditwheel's and delvewheel's users know.

#include "commands.hpp"
#include "rocwheel/io/files.hpp"
#include "rocwheel/io/path.hpp"
#include "rocwheel/report/auditwheel.hpp"

namespace rocwheel::cli {

int show(const Arguments& arguments) {
  for (const std::string& path : arguments.operands) {
    const std::string name = io::file_name(path);
    try {
      const archive::Artifact artifact = open_input(path, arguments);
      const policy::Policy policy = load_policy("manylinux", arguments);
      const scan::Graph graph = scan::Scanner(artifact, scan_options(arguments)).scan(policy);
      if (!graph.nodes.empty()) {
        print((arguments.json ? report::show_as_json : report::show_as_text)(name, graph, scan::assess(graph),
                                                                             !arguments.no_isa_check));
      } else if (arguments.allow_pure && graph.architecture.empty()) {
        print(arguments.json ? report::show_error_as_json(name, "", true)
                             : io::printable(name) + " is a pure Python wheel.\n");
      } else {
        fail(
            "{}: it holds no program or shared library for its platform. For a pure wheel, pass "
            "--allow-pure-python-wheel",
            path);
      }
    } catch (const Error& error) {
      if (arguments.json && error.failure() == Failure::error)
        print(report::show_error_as_json(name, error.what(), false));
      throw;
    }
  }
  return 0;
}

int lddtree(const Arguments& arguments) {
  const std::string& path = arguments.operands[0];
  const archive::Artifact artifact = open_input(path, arguments);
  const policy::Policy policy = load_policy("manylinux", arguments);
  const scan::Graph graph = scan::Scanner(artifact, scan_options(arguments)).scan(policy);
  if (!graph.damaged.empty()) fail("{}", graph.damaged[0].second);
  if (artifact.kind != archive::Kind::binary || graph.nodes.empty())
    fail("{}: this is not a program or shared library. For an archive, use rocwheel audit", path);
  print(report::lddtree_as_json(io::real_path(io::parent_of(io::absolute_path(path))), graph));
  return 0;
}

int needed(const Arguments& arguments) {
  const std::optional<scan::Binary> binary = scan::read_binary(io::open_file(arguments.operands[0]));
  if (!binary)
    fail("{}: this is not a program or shared library. For an archive, use rocwheel audit",
         arguments.operands[0]);
  Strings names;
  for (const scan::Need& need : binary->needs) {
    if (need.link != scan::Link::forwarded) names.push_back(need.name);
  }
  std::ranges::sort(names, {}, [](const std::string& name) { return io::lower(name); });
  for (const std::string& name : names) print(io::printable(name) + "\n");
  return 0;
}

}  // namespace rocwheel::cli
