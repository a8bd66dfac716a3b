#include "verify/trace/trace.hpp"

#include <set>

#include "io/files.hpp"
#include "policy/platforms.hpp"
#include "scan/python/borrowing.hpp"
#include "verify/linux/clean_room.hpp"
#include "verify/machine.hpp"

namespace rocwheel::verify {
namespace {

/// Sorts a run's events into what the repair knows of, and what it misses.
class Comparison {
 public:
  Comparison(const InstalledArtifact& installed, Trace& missed) : installed_(installed), missed_(missed) {
    for (const scan::Node& node : installed.graph.nodes) {
      const std::string path = io::real_path(installed.path_of(node));
      known_.insert(path);
      if (node.shipped) shipped_.insert(path);
      for (const scan::DataSet& set : node.data) {
        for (const scan::DataFile& file : set.files) known_.insert(io::real_path(file.content->name()));
      }
    }
  }

  void add(const ProbeRun& run) {
    if (missed_.trouble.empty()) missed_.trouble = run.describe_trouble();
    const Strings by_path = run.events.all(Event::by_path);
    run.events.for_each([&](Event event, const std::string& value) {
      const auto [path, asker] = cut_field(value);
      if (event == Event::borrowed || (event == Event::loaded && is_shipped(asker)))
        add_library(path, asker, has(by_path, value));
      if (event == Event::hidden) add_once(missed_.elsewhere, describe(path, asker));
      if (event == Event::symbol_sought) missed_.symbols.push_back(path);
      if (event == Event::dlopened) add_name(path, asker);
      if (event == Event::opened || event == Event::ran) add_file(path, asker, event == Event::ran);
    });
  }

 private:
  [[nodiscard]] bool is_inside(const std::string& real) const {
    return io::is_within(installed_.top(), real);
  }

  [[nodiscard]] bool is_shipped(const std::string& asker) const {
    return !asker.empty() && shipped_.contains(io::real_path(asker));
  }

  /// Whether it is a library that a repair would vendor. Any other asker stands for the artifact's own code.
  [[nodiscard]] bool is_vendored(const std::string& asker) const {
    return is_shipped(asker) && !is_inside(io::real_path(asker));
  }

  [[nodiscard]] std::string describe(const std::string& path, const std::string& asker) const {
    return fmt::format("{}, by {}", path, is_vendored(asker) ? io::file_name(asker) : "the artifact");
  }

  Trace::Needs& needs_of(const std::string& asker) {
    const policy::Library* library = installed_.policy.find_library(io::file_name(asker));
    return missed_.catalogue[library != nullptr ? library->key : policy::stem_of(io::file_name(asker))];
  }

  void miss_library(const std::string& path, const std::string& asker) {
    if (is_vendored(asker)) {
      add_once(needs_of(asker).libraries, io::file_name(path));
    } else {
      add_once(missed_.libraries, path);
    }
  }

  void miss_file(const std::string& path, const std::string& asker, bool is_companion) {
    const std::string way = io::relative_path(io::parent_of(io::real_path(asker)), path);
    // Other calls and other GPUs use the files beside it, so a folder of the library's own is taken whole.
    const bool has_folder = !has(Strings{"", "..", "../share", "../lib", "../etc"}, io::parent_of(way));
    if (!is_vendored(asker) || way.starts_with("../..")) {
      missed_.elsewhere.push_back(describe(path, asker));
    } else if (is_companion) {
      add_once(needs_of(asker).companions, way);
    } else {
      add_once(needs_of(asker).data, has_folder ? io::parent_of(way) : way);
    }
  }

  static bool links(const std::string& asker, const std::string& name) {
    const std::optional<scan::Binary> binary = scan::read_binary(io::open_file(asker));
    return binary && has(binary->needs, name, &scan::Need::name);
  }

  /// Whether it is the artifact's Python, or another distribution's code that opens ROCm for it.
  [[nodiscard]] bool is_agent(const std::string& asker, const std::string& name) const {
    const policy::Policy& policy = installed_.policy;
    return asker.empty() ||
           (!is_shipped(asker) && policy.is_rocm(name) && !policy.is_rocm(io::file_name(asker)));
  }

  /// A library that is vendored anyway may be opened under a name that it will no longer have.
  void add_name(const std::string& name, const std::string& asker) {
    const scan::Graph& graph = installed_.graph;
    if (!is_agent(asker, io::file_name(name)) && !is_shipped(asker)) return;
    const scan::Node* library = find_where(graph.nodes, [&](const scan::Node& node) {
      return node.is_vendored() && (node.name == name || node.binary->soname == name);
    });
    if (library == nullptr || library->decision.naming == policy::Naming::keep) return;
    bool stays_open = library->decision.is_rocm() && !is_agent(asker, name);
    bool is_linked = false;
    graph.for_each_shipped_edge([&](const scan::Node&, const scan::Edge& edge) {
      is_linked = is_linked || edge.target == library->id;
      stays_open = stays_open || (edge.need.link == scan::Link::dlopen && edge.need.name == name);
    });
    for (const scan::Edge& edge : graph.included)
      stays_open = stays_open ||
                   (edge.target == library->id && (!is_linked || (edge.required && edge.need.name == name)));
    if (!stays_open && known_.insert(name).second) miss_library(name, asker);
  }

  /// For a library that was opened by its whole path.
  void miss_plug_in(const std::string& path, const std::string& asker) {
    const std::string folder = io::parent_of(io::normal_path(path));
    const auto names_folder = [&](const std::string& file) {
      const std::optional<scan::Binary> binary = scan::read_binary(io::open_file(file));
      return binary && (has(scan::find_paths(*binary, "/" + io::file_name(folder)), folder) ||
                        has(scan::find_paths(*binary, "/" + io::file_name(folder) + "/"), folder + "/") ||
                        has(scan::find_paths(*binary, "/" + io::file_name(path)), path));
    };
    const std::string way = io::relative_path(io::parent_of(io::real_path(asker)), io::real_path(folder));
    if (!is_vendored(asker) || way.starts_with("../..") || names_folder(asker)) {
      missed_.elsewhere.push_back(describe(path, asker));
    } else if (io::real_path(folder) == io::parent_of(io::real_path(asker))) {
      miss_library(path, asker);
    } else {
      miss_file(path, asker, true);
    }
  }

  void add_library(const std::string& path, const std::string& asker, bool is_by_path) {
    const std::string name = io::file_name(path);
    const std::string real = io::real_path(path);
    const bool by_artifact = is_shipped(asker);
    if (is_inside(real) || known_.contains(real)) return;
    const policy::Platforms& platforms = policy::platforms();
    const bool is_system = platforms.libraries.contains(name) || io::matches_any(platforms.loaders, name);
    if (installed_.policy.decide({.name = name, .path = path, .system = is_system}).action !=
        policy::Action::vendor)
      return;
    known_.insert(real);
    shipped_.insert(real);
    // What a missed library links comes along with it.
    if (by_artifact && links(asker, name)) return;
    if (is_by_path && (by_artifact || !installed_.policy.is_rocm(name))) {
      miss_plug_in(path, asker);
    } else {
      miss_library(path, asker);
    }
  }

  void add_file(const std::string& given, const std::string& asker, bool is_program) {
    const policy::VerificationFacts& facts = verification_facts();
    const std::string path = io::normal_path(given);
    const std::string real = io::real_path(given);
    if (!is_shipped(asker)) return;
    if (!path.starts_with('/') || !io::is_file(real) || is_inside(real) ||
        io::matches_any(facts.system_files, path) || io::matches_any(facts.optional, path))
      return;
    if (!known_.insert(real).second) return;
    if (io::matches_any(facts.headers, path)) {
      missed_.headers.push_back(real);
    } else {
      miss_file(real, asker, is_program);
    }
  }

  const InstalledArtifact& installed_;
  Trace& missed_;
  std::set<std::string> known_, shipped_;  ///< Real paths, and the names that were missed.
};

/// A library that keeps its name keeps all its exports anyway.
Strings list_vendored_exports(const scan::Graph& graph, const std::set<std::string, std::less<>>& names) {
  std::set<std::string> found;
  for (const scan::Node& node : graph.nodes) {
    if (!node.is_vendored() || node.decision.naming == policy::Naming::keep) continue;
    scan::for_each_symbol(*node.binary, [&](const scan::Symbol& symbol) {
      if (symbol.defined && names.contains(symbol.name)) found.emplace(symbol.name);
    });
  }
  return {found.begin(), found.end()};
}

}  // namespace

Trace trace(const archive::Artifact& artifact, const policy::Policy& policy, const Options& options) {
  const Installation installation(artifact, policy, options, audit::Viewpoint::builder);
  const InstalledArtifact installed = installation.view(options);
  const scan::Graph& graph = installed.graph;
  const Host host = graph.is_windows() ? Host{.obstacle = "it is for Windows"} : inspect_host(installed);
  if (!host.obstacle.empty())
    throw Error(Failure::unavailable, fmt::format("{} cannot be run here: {}", artifact.path, host.obstacle));

  const CleanRoom room(installed, host.python, CleanRoom::Mode::watch);
  Trace result;
  Comparison comparison(installed, result);
  Strings names;
  std::vector<Gpu> gpus = room.make_gpus(installed, choose_gpu_kind(options, !has_real_gpu()));
  if (options.gpus.empty() && options.emulate.empty()) gpus.resize(1);
  for (const Gpu& gpu : gpus) {
    if (!options.code.empty()) comparison.add(room.run_code(gpu));
    if (!options.program.empty()) comparison.add(room.run_program(gpu));
    names.push_back(gpu.name());
  }
  result.gpu = io::join(names, " and ");
  result.symbols = list_vendored_exports(graph, {result.symbols.begin(), result.symbols.end()});
  result.borrowings =
      scan::InstalledProviders({}, options.python, artifact).list_undeclared(policy, graph, artifact.name());
  return result;
}

}  // namespace rocwheel::verify
