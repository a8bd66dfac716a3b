// The edges that no header shows: what the catalogue says a library opens, and what the artifact's own code
// names.

#include "scan/loader/walk.hpp"
#include "scan/rocm/release.hpp"

namespace rocwheel::scan {
namespace {

io::Version release_of(Survey& survey, const Loaded& file) {
  return release_of(survey.context.options, survey.builder.graph(), survey.builder.node(file.node));
}

/// The catalogue gives patterns, and the opener's own strings say which names this build of it uses. That
/// keeps the edge right when a new release changes a version.
Strings names_opened(const Process& process, const Loaded& file, const policy::Dlopen& hidden) {
  Survey& survey = process.survey();
  const Strings patterns = list_where(hidden.names, [&](const std::string& pattern) {
    return policy::is_windows_name(pattern) == survey.builder.graph().is_windows();
  });
  if (patterns.empty()) return {};
  Strings names = list_where(file.binary->library_names(), [&](const std::string& text) {
    return io::matches_any(patterns, text) || io::matches_any(patterns, survey.context.loader.fold(text));
  });
  if (!names.empty() || (!hidden.required && !hidden.unnamed)) return names;
  for (const std::string& pattern : patterns) {
    const Strings present = process.match(file, pattern);
    if (!present.empty()) return {present[0]};
  }
  return {patterns[0]};
}

/// Whether a file of the process hands AMD's code objects to an offloading runtime, through such a symbol.
bool offloads(const Process& process, const std::string& glob) {
  return std::ranges::any_of(process.files(), [&](const Loaded& file) {
    return imports_any(*file.binary, {glob}) && !file.binary->embedded_code().empty();
  });
}

/// Whether opening `name` would reach a library that the output holds anyway, or that the user asked for.
bool ships_anyway(const Process& process, const std::string& name) {
  const ScanContext& context = process.survey().context;
  if (process.find_loaded(name) != nullptr) return true;
  const auto holds = [&](const Node& node) {
    return node.is_own() && context.loader.fold(node.name) == context.loader.fold(name);
  };
  if (std::ranges::any_of(process.survey().builder.graph().nodes, holds)) return true;
  // A loader often tries several versions in turn. Only the one that is in use may come along.
  if (process.find_same_stem(name) != nullptr) return name.ends_with(".so");
  return std::ranges::any_of(context.policy.include, [&](const std::string& pattern) {
    return context.policy.covers(pattern, {name});
  });
}

}  // namespace

void follow_dlopens(Process& process, const Loaded& file) {
  Survey& survey = process.survey();
  const policy::Library* library = survey.builder.node(file.node).decision.library;
  if (library == nullptr) return;
  for (const policy::Dlopen& hidden : library->dlopen) {
    const io::Version release = release_of(survey, file);
    if (!hidden.when.holds(release, survey.builder.graph().is_windows())) continue;
    if (hidden.unnamed && release.empty() && !hidden.when.since.empty()) continue;
    if (!hidden.for_offloading.empty() && !offloads(process, hidden.for_offloading)) continue;
    std::vector<Edge> edges;
    for (const std::string& name : names_opened(process, file, hidden))
      edges.push_back(process.resolve(
          file, {.need = {name, Link::dlopen}, .required = hidden.required, .purpose = hidden.purpose}));
    // The names are alternatives: one that is found meets the requirement for all.
    const bool met = std::ranges::any_of(edges, [](const Edge& edge) { return edge.target.has_value(); });
    for (Edge& edge : edges) {
      if (edge.target || !met) survey.builder.record(file.node, std::move(edge));
    }
  }
}

/// A name in the artifact's own code is weak evidence, and ROCm's libraries are large. So it never adds one
/// by itself, but it does reach one that is there, whatever that is renamed to. Whether the binary calls
/// dlopen says nothing, since many leave that to a helper.
void follow_mentions(Process& process, const Loaded& file) {
  GraphBuilder& builder = process.survey().builder;
  const ScanContext& context = process.survey().context;
  if (!context.policy.use_catalogue || !builder.node(file.node).is_own()) return;
  const policy::Library* library = builder.node(file.node).decision.library;
  if (library != nullptr && (library->is_rocm() || library->group == policy::group::kThirdParty)) return;
  Strings names = list_where(file.binary->library_names(), [&](const std::string& name) {
    return context.loader.is_library_name(name) && context.policy.is_rocm(name);
  });
  for (const std::string& name : names) {
    if (builder.decide(name).action != policy::Action::vendor || !ships_anyway(process, name)) continue;
    Edge edge =
        process.resolve(file, {.need = {name, Link::dlopen}, .required = false, .purpose = "by name"});
    if (edge.target) builder.record(file.node, std::move(edge));
  }
  Node& node = builder.node(file.node);
  std::erase_if(names, [&](const std::string& name) {
    return std::ranges::any_of(node.edges, [&](const Edge& edge) {
      return policy::stem_of(name) == policy::stem_of(edge.need.name);
    });
  });
  node.mentions = std::move(names);
}

std::vector<std::pair<NodeId, Location>> follow_companions(Process& process, const Loaded& file) {
  GraphBuilder& builder = process.survey().builder;
  Tree& tree = process.survey().context.tree;
  if (builder.node(file.node).decision.library == nullptr) return {};
  const policy::Decision decision = builder.node(file.node).decision;
  const Location folder = folder_of(builder.node(file.node).location);
  std::vector<std::pair<NodeId, Location>> programs;
  for (const policy::Neighbour& wanted : decision.library->companions) {
    if (!wanted.when.holds(release_of(process.survey(), file), builder.graph().is_windows())) continue;
    Edge missing{
        .need = {wanted.from[0], Link::companion}, .decision = decision, .purpose = "as a companion"};
    bool met = !wanted.required;
    for (const std::string& pattern : wanted.from) {
      missing.searched.push_back(describe(folder / pattern));
      for (const Location& path : tree.expand(folder, pattern)) {
        const std::optional<Location> real = tree.resolve(path);
        const std::shared_ptr<const Binary> binary = real ? tree.binary_at(*real) : nullptr;
        if (!binary || binary->architecture != builder.graph().architecture) continue;
        const std::string place = io::relative_path(folder.path, io::normal_path(path.path));
        const NodeId id = builder.node_for({path, *real, binary}, place);
        builder.node(id).companion_path = place;
        builder.node(id).decision.rule = "companion of " + builder.node(file.node).name;
        Edge edge{.need = {place, Link::companion},
                  .decision = decision,
                  .required = false,
                  .purpose = missing.purpose,
                  .target = id};
        edge.found_by = SearchRule::beside_library;
        builder.record(file.node, std::move(edge));
        met = true;
        if (binary->is_program) {
          programs.emplace_back(id, folder_of(path));
        } else {
          process.load(id, folder_of(path), &file);
        }
      }
    }
    if (!met) builder.record(file.node, missing);
  }
  return programs;
}

}  // namespace rocwheel::scan
