#include "formats/pe/tester.hpp"
#include "verify/windows/room.hpp"

namespace rocwheel::verify {
namespace {

using Function = pe::TesterCall::Function;

/// The tester's calls, and for each the file that is at fault if it fails.
struct TesterScript {
  const InstalledArtifact& installed;
  const WindowsRoom& room;
  std::vector<pe::TesterCall> calls = {};
  Strings culprits = {};

  void add(pe::TesterCall call, std::string culprit) {
    calls.push_back(std::move(call));
    culprits.push_back(std::move(culprit));
  }
  void set_up(Function function, const std::string& argument, std::uint32_t flags = 0) {
    add({.function = function, .argument = argument, .flags = flags, .may_fail = true},
        "a DLL that is loaded ahead");
  }
  void open(const scan::Node& node, std::uint32_t flags) {
    add({.argument = room.spell(installed.path_of(node)), .flags = flags}, node.member);
  }

  /// What Windows does not bind when it loads `node`.
  void open_later_needs(const scan::Node& node) {
    for (const scan::Edge& edge : node.edges) {
      const scan::Node* target = installed.graph.target_of(edge);
      if (target == nullptr || !target->is_own() || target->binary->is_program) continue;
      if (edge.need.link == scan::Link::needed && !node.binary->is_program) continue;
      // The catalogue does not say how a library searches. HIP's runtime looks beside itself first.
      if (edge.need.link == scan::Link::dlopen || edge.need.link == scan::Link::companion) {
        open(*target, pe::kAlteredSearchPath);
      } else {
        add({.argument = edge.need.name}, fmt::format("{}, which {} needs,", edge.need.name, node.member));
      }
    }
  }
};

/// The interpreter's DLL lies beside its program, and so its stand-in lies beside the tester.
void write_python_stand_ins(const scan::Graph& graph, const std::set<scan::NodeId>& files,
                            const std::string& folder) {
  const auto is_pythons = [](const std::string& name) {
    return io::is_plain_name(name) && io::matches_glob("python[0-9]*.dll", io::lower(name));
  };
  std::map<std::string, std::set<std::string>> exports;
  for (const scan::NodeId id : files) {
    const scan::Node& node = graph.nodes[id];
    if (std::ranges::none_of(
            node.edges, [&](const scan::Edge& edge) { return !edge.target && is_pythons(edge.need.name); }))
      continue;
    scan::for_each_symbol(*node.binary, [&](const scan::Symbol& symbol) {
      if (const std::string library(symbol.library); is_pythons(library))
        exports[io::lower(library)].emplace(symbol.name);
    });
  }
  for (const auto& [name, symbols] : exports)
    io::write_file(io::join_path(folder, name), pe::make_stand_in_dll(symbols));
}

/// Linux keeps only the lowest byte of an exit code.
std::string explain_tester_exit(const InstalledArtifact& installed, const io::Outcome& outcome) {
  static const std::map<int, std::string> causes = {{126, "a DLL was not found"},
                                                    {127, "a DLL lacks a function that is imported"},
                                                    {193, "a DLL is not one for this machine"},
                                                    {1114, "a DLL's initialisation failed"},
                                                    {1114 % 256, "a DLL's initialisation failed"}};
  const auto found = causes.find(outcome.exit_code);
  return found != causes.end() && !outcome.timed_out ? found->second
                                                     : "the process " + describe_ending(installed, outcome);
}

}  // namespace

std::string try_search(const InstalledArtifact& installed, const WindowsRoom& room,
                       const std::vector<scan::NodeId>& roots, const DllSearch& search) {
  const scan::Graph& graph = installed.graph;
  TesterScript script{installed, room};
  // SetDllDirectory's folder is searched where the program's is. With the altered search, the program's is
  // not.
  const bool searches_program_folder = search.flags != pe::kAlteredSearchPath;
  const auto add_program_folder = [&] {
    if (!search.program_folder.empty()) script.set_up(Function::set_dll_directory, search.program_folder);
  };
  for (const std::string& folder : search.added) script.set_up(Function::add_dll_directory, folder);
  for (const std::string& path : search.loaded)
    script.set_up(Function::load_library, path, pe::kSearchDllFolderAndDefaults);
  if (searches_program_folder) add_program_folder();
  for (const scan::NodeId root : roots) {
    if (!graph.nodes[root].binary->is_program) script.open(graph.nodes[root], search.flags);
  }
  if (!searches_program_folder) add_program_folder();
  const std::set<scan::NodeId> files = graph.shipped_from(roots);
  for (const scan::NodeId id : files) {
    if (has(roots, id) || !graph.nodes[id].binary->is_program) script.open_later_needs(graph.nodes[id]);
  }

  const std::string folder = room.make_folder();
  write_python_stand_ins(graph, files, folder);
  io::write_file(folder + "/tester.exe", pe::make_tester(script.calls), 0700);
  const io::Outcome outcome = room.start(room.prepare({folder + "/tester.exe"}), search.path);
  const std::ptrdiff_t reached = pe::read_progress(outcome.output);
  const std::string output = quote_output(pe::without_progress(outcome.output));
  const std::string_view where = room.where();
  if (reached == std::ssize(script.calls) && outcome.ok()) return "";
  if (reached < 0 && !outcome.ok() && outcome.output.size() < 32 * io::kKiB)
    throw Error(Failure::unavailable, fmt::format("no program starts{}: the tester {}{}", where,
                                                  describe_ending(installed, outcome), output));
  const bool is_named = reached >= 0 && reached < std::ssize(script.calls);
  return fmt::format("{} does not {}{} {}: {}{}",
                     is_named ? script.culprits.at(reached) : graph.nodes[roots[0]].member,
                     reached == std::ssize(script.calls) ? "unload" : "load", where, search.name,
                     explain_tester_exit(installed, outcome), output);
}

}  // namespace rocwheel::verify
