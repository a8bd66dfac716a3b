#include "rocwheel/scan/scanner.hpp"

#include "walk.hpp"

namespace rocwheel::scan {

struct Scanner::State {
  State(const archive::Artifact& artifact, Options settings, const archive::Artifact* stash)
      : options(std::move(settings)),
        tree(artifact, stash, !options.sealed),
        inventory(take_inventory(artifact, options, tree)) {
    RocmFolders rocm;
    const auto add = [&](const std::vector<Install>& found, const std::string& how,
                         std::vector<Place>& places) {
      for (const Install& install : found) append(places, host_places(install.library_folders, how));
      append(installs, found);
    };
    if (!options.rocm_path.empty()) add({open_install(options.rocm_path)}, "--rocm-path", rocm_path);
    rocm.chosen = rocm_path;
    add(installs_from_environment(), "ROCm from the environment", rocm.chosen);
    if (options.rocm_path.empty())
      add(installs_in_usual_places(options.sysroot), "ROCm in a usual place", rocm.usual);
    loader = inventory.graph.format == Format::pe
                 ? make_windows_loader(options, std::move(rocm))
                 : make_linux_loader(inventory.graph, options, std::move(rocm));
  }

  Options options;
  Tree tree;
  Inventory inventory;
  std::vector<Install> installs;
  std::vector<Place> rocm_path;
  std::unique_ptr<Loader> loader;
};

Scanner::Scanner(const archive::Artifact& artifact, Options options, const archive::Artifact* stash)
    : state_(std::make_unique<State>(artifact, std::move(options), stash)) {}

Scanner::~Scanner() = default;

Graph Scanner::scan(const policy::Policy& policy) {
  State& state = *state_;
  Finder finder(state.tree, state.inventory, *state.loader, state.options, policy, state.rocm_path);
  return Walk(state.tree, state.inventory, *state.loader, finder, state.options, policy, state.installs)
      .run();
}

}  // namespace rocwheel::scan
