// The edges that no header shows: what the catalogue says a library opens, what the artifact's own code
// names, and what the user adds.

#include "rocwheel/io/files.hpp"
#include "rocwheel/io/path.hpp"
#include "walk.hpp"

namespace rocwheel::scan {
namespace {

/// Of the names of one library, a bare one comes first. Whether the binary itself calls dlopen says nothing,
/// since many leave that to a helper.
Strings find_rocm_names(const Binary& binary, const policy::Policy& policy) {
  const Strings forms = binary.format == Format::pe ? Strings{"*.dll"} : Strings{"lib*.so", "lib*.so.[0-9]*"};
  Strings names = binary.library_names();
  std::erase_if(names, [&](const std::string& name) {
    const policy::Library* library = io::matches_any(forms, name) ? policy.find_library(name) : nullptr;
    return library == nullptr || library->group != policy::group::kRocm;
  });
  return names;
}

}  // namespace

/// The catalogue gives patterns, and the opener's own strings say which names this build of it uses. That
/// keeps the edge right when a new release changes a version.
Strings Walk::names_opened(const Loaded& file, const policy::Dlopen& hidden) {
  const bool windows = graph_.format == Format::pe;
  Strings patterns = hidden.names;
  std::erase_if(patterns,
                [&](const std::string& pattern) { return policy::is_windows_name(pattern) != windows; });
  if (patterns.empty()) return {};
  Strings names;
  for (const std::string& text : file.binary->library_names()) {
    if (io::matches_any(patterns, text) || io::matches_any(patterns, loader_.fold(text)))
      names.push_back(text);
  }
  if (!names.empty() || (!hidden.required && !hidden.unnamed)) return names;
  for (const std::string& pattern : patterns) {
    if (const Strings present = finder_.match(file, pattern, decide(pattern, nullptr)); !present.empty())
      return {present[0]};
  }
  return {patterns[0]};
}

void Walk::follow_dlopens(Process& process, const Loaded& file) {
  const policy::Library* library = graph_.nodes[file.node].decision.library;
  if (library == nullptr) return;
  for (const policy::Dlopen& hidden : library->dlopen) {
    const io::Version release = release_of(graph_.nodes[file.node]);
    if (!hidden.when.holds(release, graph_.format == Format::pe) || (hidden.unnamed && release.empty()))
      continue;
    std::vector<Edge> edges;
    for (const std::string& name : names_opened(file, hidden)) {
      edges.push_back(resolve(process, file, {{name, Link::dlopen}, {}, hidden.required, hidden.purpose}));
    }
    // The names are alternatives: one that is found meets the requirement for all.
    const bool met = std::ranges::any_of(edges, [](const Edge& edge) { return edge.target.has_value(); });
    for (Edge& edge : edges) {
      if (edge.target || !met) record(file.node, std::move(edge));
    }
  }
}

/// Whether opening `name` would reach a library that the output holds anyway, or that the user asked for.
bool Walk::is_at_hand(const Process& process, const std::string& name) const {
  if (process.by_name.contains(loader_.fold(name))) return true;
  const auto holds = [&](const Node& node) {
    return node.is_own() && loader_.fold(node.name) == loader_.fold(name);
  };
  if (std::ranges::any_of(graph_.nodes, holds)) return true;
  // A loader often tries several versions in turn. Only the one that is in use may come along.
  const auto same_library = [&](const Loaded& other) {
    return policy::stem_of(graph_.nodes[other.node].name) == policy::stem_of(name);
  };
  if (std::ranges::any_of(process.files, same_library)) return name.ends_with(".so");
  return std::ranges::any_of(policy_.include,
                             [&](const std::string& pattern) { return policy_.covers(pattern, {name}); });
}

/// A name in the artifact's own code is weak evidence, and ROCm's libraries are large. So it never adds one
/// by itself, but it does reach one that is there, whatever that is renamed to.
void Walk::follow_mentions(Process& process, const Loaded& file) {
  const policy::Library* library = graph_.nodes[file.node].decision.library;
  const bool is_rocm = library != nullptr && library->group == policy::group::kRocm;
  if (!policy_.use_catalogue || !graph_.nodes[file.node].is_own() || is_rocm) return;
  Strings names = find_rocm_names(*file.binary, policy_);
  for (const std::string& name : names) {
    if (decide(name, nullptr).action != policy::Action::vendor || !is_at_hand(process, name)) continue;
    Edge edge = resolve(process, file, {{name, Link::dlopen}, {}, false, "by name"});
    if (edge.target) record(file.node, std::move(edge));
  }
  Node& node = graph_.nodes[file.node];
  node.mentions = std::move(names);
  for (const Edge& edge : node.edges) {
    std::erase_if(node.mentions, [&](const std::string& name) {
      return policy::stem_of(name) == policy::stem_of(edge.need.name);
    });
  }
}

void Walk::follow_companions(Process& process, const Loaded& file) {
  const Node owner = {.location = graph_.nodes[file.node].location,
                      .decision = graph_.nodes[file.node].decision};
  if (owner.decision.library == nullptr) return;
  const Location folder = folder_of(owner.location);
  for (const policy::Neighbour& wanted : owner.decision.library->companions) {
    if (!wanted.when.holds(release_of(graph_.nodes[file.node]), graph_.format == Format::pe)) continue;
    Edge missing{{wanted.from[0], Link::companion}, owner.decision, true, "as a companion"};
    bool met = !wanted.required;
    for (const std::string& pattern : wanted.from) {
      missing.searched.push_back(describe(folder / pattern));
      for (const Location& path : tree_.expand(folder, pattern)) {
        const std::optional<Location> real = tree_.resolve(path);
        const std::shared_ptr<const Binary> binary = real ? tree_.binary_at(*real) : nullptr;
        if (!real || !binary || binary->architecture != graph_.architecture) continue;
        const std::string place = io::relative_path(folder.path, io::normal_path(path.path));
        const NodeId id = node_for({path, *real, binary}, place);
        graph_.nodes[id].companion_path = place;
        graph_.nodes[id].decision.rule = "companion of " + graph_.nodes[file.node].name;
        record(file.node,
               {{place, Link::companion}, owner.decision, false, "as a companion", id, "beside its library"});
        met = true;
        if (!binary->is_program) load(process, id, folder_of(path), &file);
        if (binary->is_program && !visited_.contains(id)) load_root(id, folder_of(path));
      }
    }
    if (!met) record(file.node, missing);
  }
}

/// A pattern that covers a library in the graph has already changed its fate. Any other names a new one.
void Walk::follow_includes() {
  if (graph_.nodes.empty() || options_.sealed) return;
  for (const std::string& pattern : policy_.include) {
    const auto covered = [&](const Node& node) {
      return node.is_own() ? policy_.covers(pattern, {node.name})
                           : policy_.covers(pattern, {node.name, node.location.path});
    };
    const bool is_path = io::contains(pattern, "/") && io::is_file(pattern);
    Process process;
    const Loaded root{0, graph_.nodes[0].binary.get(), folder_of(graph_.nodes[0].location), nullptr, 0};
    std::set<std::string> stems;
    for (NodeId id = 0; id < graph_.nodes.size(); ++id) {
      if (!covered(graph_.nodes[id]) || graph_.nodes[id].decision.action != policy::Action::vendor) continue;
      stems.insert(policy::stem_of(graph_.nodes[id].name));
      graph_.included.push_back(
          {{graph_.nodes[id].name, Link::included}, graph_.nodes[id].decision, false, "", id});
    }
    if (!stems.empty() && !io::is_glob(pattern)) continue;

    const std::string stem = pattern.starts_with("lib") ? pattern : "lib" + pattern;
    Strings globs = {pattern, pattern + ".dll", stem + ".dll"};
    if (graph_.format == Format::elf) globs = {pattern, stem + ".so.[0-9]*", stem + ".so"};
    Strings names = is_path ? Strings{io::absolute_path(pattern)} : Strings{};
    if (!io::is_glob(pattern) && !is_path &&
        (io::contains(pattern, ".so") || policy::is_windows_name(pattern)))
      names = {pattern};
    for (auto glob = globs.begin(); glob != globs.end() && names.empty(); ++glob)
      names = finder_.match(root, *glob, decide(*glob, nullptr));
    for (const std::string& name : names) {
      if (!stems.insert(policy::stem_of(name)).second) continue;
      const std::size_t from = process.files.size();
      Edge edge = resolve(process, root, {{name, Link::included}, {}, false});
      finish_loading(process, from);
      if (edge.target && edge.decision.action == policy::Action::vendor)
        graph_.included.push_back(std::move(edge));
    }
  }
}

}  // namespace rocwheel::scan
