// The commands that auditwheel's and delvewheel's users know.

#include "pipeline/request.hpp"
#include "rocwheel/io/files.hpp"
#include "rocwheel/io/interrupt.hpp"
#include "rocwheel/io/path.hpp"
#include "rocwheel/report/auditwheel.hpp"
#include "shared_flags.hpp"

namespace rocwheel::cli {

namespace {

struct PeerCommand {
  Strings paths, exclude;
  SearchFlags search;
  PeerFlags peers;
  bool json = false;

  [[nodiscard]] api::Inputs read() const {
    api::Inputs inputs{.policy = {.exclude = split_lists(exclude)}, .search = search.read()};
    peers.amend(inputs.policy);
    return inputs;
  }
};

int show(const PeerCommand& flags) {
  const api::Inputs inputs = flags.read();
  for (const std::string& path : flags.paths) {
    const std::string name = io::file_name(path);
    try {
      const archive::Artifact artifact = pipeline::open_artifact(path, inputs);
      const policy::Policy policy = pipeline::load_policy("manylinux", inputs.policy);
      const scan::Graph graph = scan::Scanner(artifact, inputs.search).scan(policy);
      if (!graph.nodes.empty()) {
        print((flags.json ? report::show_as_json : report::show_as_text)(name, graph, scan::assess(graph),
                                                                         !flags.peers.no_isa_check));
      } else if (flags.peers.allow_pure && graph.architecture.empty()) {
        print(flags.json ? report::show_error_as_json(name, "", true)
                         : io::printable(name) + " is a pure Python wheel.\n");
      } else {
        fail(
            "{}: it holds no program or shared library for its platform. For a pure wheel, pass "
            "--allow-pure-python-wheel",
            path);
      }
    } catch (const Error& error) {
      if (!flags.json || error.failure() != Failure::error || io::pending_signal() != 0) throw;
      print(report::show_error_as_json(name, error.what(), false));  // auditwheel's form, not ours.
      io::log_error(error.what());
      return 1;
    }
  }
  return 0;
}

int lddtree(const PeerCommand& flags) {
  const api::Inputs inputs = flags.read();
  const std::string& path = flags.paths[0];
  const archive::Artifact artifact = pipeline::open_artifact(path, inputs);
  const policy::Policy policy = pipeline::load_policy("manylinux", inputs.policy);
  const scan::Graph graph = scan::Scanner(artifact, inputs.search).scan(policy);
  if (!graph.damaged.empty()) fail("{}", graph.damaged[0].second);
  if (artifact.kind != archive::Kind::binary || graph.nodes.empty())
    fail("{}: this is not a program or shared library. For an archive, use rocwheel audit", path);
  print(report::lddtree_as_json(io::real_path(io::parent_of(io::absolute_path(path))), graph));
  return 0;
}

int needed(const PeerCommand& flags) {
  const std::optional<scan::Binary> binary = scan::read_binary(io::open_file(flags.paths[0]));
  if (!binary)
    fail("{}: this is not a program or shared library. For an archive, use rocwheel audit", flags.paths[0]);
  Strings names;
  for (const scan::Need& need : binary->needs) {
    if (need.link != scan::Link::forwarded) names.push_back(need.name);
  }
  std::ranges::sort(names, {}, [](const std::string& name) { return io::lower(name); });
  for (const std::string& name : names) print(io::printable(name) + "\n");
  return 0;
}

}  // namespace

void add_peers(CommandLine& line) {
  const auto flags = std::make_shared<PeerCommand>();
  line.add("patch", "Edit an ELF file's RPATH, SONAME or dependencies, as patchelf does",
           "");  // Listed here, and parsed on its own.

  Command& shows = line.add("show", "Show a wheel's platform tag and outside libraries, as auditwheel does",
                            "  rocwheel show --json dist/pkg-*.whl");
  shows.operands("WHEEL", flags->paths, "Wheels", Command::kAnyNumber);
  shows.flag("--json", flags->json, "Print the result as JSON");
  shows.option("--exclude,--no-dll", flags->exclude, "LIB", "Ignore this library");
  flags->search.declare(shows);
  flags->peers.declare(shows);
  shows.on_run([flags] { return show(*flags); });

  Command& tree = line.add("lddtree", "Print a binary's dependencies as JSON, as auditwheel does",
                           "  rocwheel lddtree build/_ext.so");
  tree.operands("FILE", flags->paths, "A program or shared library", 1);
  flags->search.declare(tree);
  tree.on_run([flags] { return lddtree(*flags); });

  Command& needs = line.add("needed", "List a binary's direct dependencies, as delvewheel does",
                            "  rocwheel needed _ext.pyd");
  needs.operands("FILE", flags->paths, "A program or shared library", 1);
  needs.on_run([flags] { return needed(*flags); });
}

}  // namespace rocwheel::cli
