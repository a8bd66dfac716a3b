#include "scan/scanner.hpp"

#include "scan/loader/walk.hpp"

namespace rocwheel::scan {

struct Scanner::State {
  State(const archive::Artifact& scanned, Options settings, const archive::Artifact* stash)
      : artifact(scanned),
        options(std::move(settings)),
        tree(options.host ? *options.host : this_machine(), artifact, stash, !options.sealed, options.jobs),
        inventory(take_inventory(artifact, options, tree)) {
    const Host& host = tree.host();
    RocmFolders rocm = options.ignores_host ? RocmFolders{} : find_rocm(host);
    loader = inventory.graph.is_windows()
                 ? make_windows_loader(host, options, std::move(rocm))
                 : make_linux_loader(host, inventory.graph, options, std::move(rocm));
  }

  RocmFolders find_rocm(const Host& host) {
    RocmFolders rocm;
    if (!options.rocm_path.empty())
      rocm_path = adopt({open_install(host, options.rocm_path)}, SearchRule::rocm_path);
    rocm.chosen = rocm_path;
    append(rocm.chosen, adopt(installs_from_environment(host), SearchRule::rocm_from_environment));
    if (options.rocm_path.empty())
      rocm.usual = adopt(installs_in_usual_places(host, options.sysroot), SearchRule::rocm_in_usual_place);
    return rocm;
  }

  /// Remembers these installs, and returns their folders.
  std::vector<Place> adopt(const std::vector<Install>& found, SearchRule rule) {
    append(installs, found);
    std::vector<Place> places;
    for (const Install& install : found) append(places, host_places(install.library_folders, rule));
    return places;
  }

  const archive::Artifact& artifact;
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

Graph Scanner::survey(const policy::Policy& policy) {
  ScanContext context{.artifact = state_->artifact,
                      .tree = state_->tree,
                      .inventory = state_->inventory,
                      .loader = *state_->loader,
                      .options = state_->options,
                      .policy = policy,
                      .installs = state_->installs,
                      .rocm_path = state_->rocm_path};
  Graph graph = walk(context);
  // What a provider holds can depend on the release, which only a walk tells.
  const auto lists_holdings = [](const auto& provider) { return !provider.second.holds.empty(); };
  if (graph.release.empty() || std::ranges::none_of(policy.providers, lists_holdings)) return graph;
  context.release = graph.release;
  return walk(context);
}

Graph Scanner::scan(const policy::Policy& policy) { return select(survey(policy)); }

}  // namespace rocwheel::scan
