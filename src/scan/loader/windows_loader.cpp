// Windows has no search path in a file. A DLL is looked for beside the program or module that started the
// load, and then in the folders that the process added. PATH stands for those on the build machine.

#include "io/files.hpp"
#include "io/system.hpp"
#include "policy/platforms.hpp"
#include "scan/loader/loader.hpp"

namespace rocwheel::scan {
namespace {

class WindowsLoader final : public Loader {
 public:
  WindowsLoader(const Host& host, const Options& options, const RocmFolders& rocm)
      : folders_(host_places(options.add_paths, SearchRule::added_path)) {
    append(folders_, rocm.chosen);
    append(folders_, host_places(options.only_paths.value_or(io::split_paths(host.environment("PATH"))),
                                 SearchRule::program_path));
    append(folders_, rocm.usual);
  }

  [[nodiscard]] std::vector<Place> places(const Loaded& requester,
                                          const std::string& /*name*/) const override {
    std::vector<Place> order = {{requester.root()->origin, SearchRule::module_folder}};
    append(order, folders_);
    return order;
  }

  [[nodiscard]] bool ignores_case() const override { return true; }

  [[nodiscard]] bool is_system(const std::string& name) const override {
    const policy::Platforms& facts = policy::platforms();
    return facts.windows_dlls.contains(fold(name)) || io::matches_any(facts.windows_libraries, fold(name));
  }

  [[nodiscard]] Strings names_of(const Node& node) const override { return {fold(node.name)}; }

  [[nodiscard]] Strings spell(const std::string& stem) const override {
    return {stem + ".dll", (stem.starts_with("lib") ? stem : "lib" + stem) + ".dll"};
  }

  [[nodiscard]] bool is_library_name(const std::string& name) const override {
    return name.ends_with(".dll");
  }

  [[nodiscard]] bool finds_system_libraries() const override { return false; }

  [[nodiscard]] bool searches_beside_any_library() const override { return true; }

  [[nodiscard]] bool reaches_whole_artifact(const Loaded& requester) const override {
    return !requester.root()->binary->is_program;
  }

 private:
  std::vector<Place> folders_;
};

}  // namespace

std::unique_ptr<Loader> make_windows_loader(const Host& host, const Options& options, RocmFolders rocm) {
  if (!io::host_is_windows()) rocm.usual.clear();  // They hold ROCm for Linux.
  return std::make_unique<WindowsLoader>(host, options, rocm);
}

std::vector<DllHost> list_dll_hosts(const Graph& graph) {
  // What ROCm's libraries open is in the catalogue.
  const auto stays_in_project = [&](const Edge& edge) {
    return graph.ships(edge) && !edge.decision.is_rocm();
  };
  std::map<std::string, DllHost> by_folder;
  for (const Node& program : graph.nodes) {
    if (!program.is_own() || !program.binary->is_program || !program.companion_path.empty()) continue;
    for (const NodeId file : graph.closure(program.id, stays_in_project)) {
      const DllOpening& own = graph.nodes[file].binary->dll_opening;
      DllOpening& all = by_folder.try_emplace(io::parent_of(program.location.path), DllHost{program.id, {}})
                            .first->second.opening;
      all = {all.opens || own.opens, all.has_flags || own.has_flags, all.adds_folders || own.adds_folders};
    }
  }
  return list_where(values_of(by_folder), [](const DllHost& host) { return host.opening.opens; });
}

std::vector<DllHost> choose_hosts(const Graph& graph, std::vector<DllHost> hosts, const Node& plug_in) {
  for (const DllHost& host : hosts) {
    if (io::parent_of(graph.nodes[host.program].location.path) == io::parent_of(plug_in.location.path))
      return {host};
  }
  return hosts;
}

}  // namespace rocwheel::scan
