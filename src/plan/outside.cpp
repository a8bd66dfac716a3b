#include <set>

#include "rocwheel/io/path.hpp"
#include "steps.hpp"

namespace rocwheel::plan {
namespace {

using scan::Edge;
using scan::Node;

bool is_loaded_by_python(const Node& node) {
  return node.is_own() && node.is_root && !node.binary->is_program;
}

void borrow(const Inputs& inputs, const Edge& edge, bool required, Plan& plan) {
  Loader::Borrowed& borrowed = plan.loader.borrowed[edge.decision.provider];
  borrowed.provider = inputs.policy.providers.at(edge.decision.provider);
  auto known = std::ranges::find(borrowed.libraries, edge.need.name, &Loader::Library::name);
  if (known != borrowed.libraries.end()) {
    known->required = known->required || required;
  } else {
    borrowed.libraries.push_back(
        {edge.need.name, edge.decision.library != nullptr ? edge.decision.library->package : "", required});
  }
}

void list_externals(const Inputs& inputs, Plan& plan) {
  const scan::Graph& graph = inputs.graph;
  graph.for_each_shipped_edge([&](const Node&, const Edge& edge) {
    if (graph.ships(edge) || !edge.required || edge.decision.action == policy::Action::drop) return;
    if (std::ranges::find(plan.externals, edge.need.name, &External::name) == plan.externals.end()) {
      plan.externals.push_back({edge.need.name, edge.decision});
    }
    if (edge.decision.provider.empty()) return;
    // What it needed here is loaded first from the same place, in case the user's copy has no search path.
    const auto same_provider = [&](const Edge& other) {
      return other.decision.provider == edge.decision.provider && other.required;
    };
    for (const scan::NodeId id :
         edge.target ? graph.closure(*edge.target, same_provider) : std::vector<scan::NodeId>{}) {
      for (const Edge& below : graph.nodes[id].edges) {
        if (same_provider(below)) borrow(inputs, below, false, plan);
      }
    }
    borrow(inputs, edge, true, plan);
  });
  std::ranges::sort(plan.externals, {}, &External::name);
}

void list_dependants(const Inputs& inputs, Loader& loader) {
  const scan::Graph& graph = inputs.graph;
  for (scan::NodeId root = 0; root < graph.nodes.size(); ++root) {
    if (graph.nodes[root].module.empty()) continue;
    loader.has_modules = true;
    for (const scan::NodeId id :
         graph.closure(root, [&](const Edge& edge) { return edge.required && graph.ships(edge); })) {
      for (const Edge& edge : graph.nodes[id].edges) {
        const auto borrowed = loader.borrowed.find(edge.decision.provider);
        if (!edge.required || graph.ships(edge) || borrowed == loader.borrowed.end()) continue;
        for (Loader::Library& library : borrowed->second.libraries) {
          if (library.name == edge.need.name) add_once(library.modules, graph.nodes[root].module);
        }
      }
    }
  }
}

void declare_requirements(const Inputs& inputs, Plan& plan) {
  const io::Version& release = inputs.graph.release;
  for (const auto& [name, borrowed] : plan.loader.borrowed) {
    const policy::Provider& provider = borrowed.provider;
    const bool exists = policy::Condition{.since = provider.since}.holds(release, false);
    if (!exists) {
      plan.warnings.push_back(fmt::format(
          "it was built for ROCm {}, but {} begin with {}. Build against that, or choose another policy",
          io::format_version(release), provider.description, io::format_version(provider.since)));
    }
    // A major that comes from a library's name is HIP's, which later releases of ROCm share.
    const bool pins = exists && release.size() >= 2;
    if (!provider.requirement.empty())
      add_once(plan.requirements,
               provider.requirement + (pins ? policy::fill_release(provider.pin, release) : ""));
  }
}

/// Hooks the outermost regular package above each binary. A namespace package never gets an __init__.py.
void place_hooks(const Inputs& inputs, Plan& plan) {
  std::map<std::string, std::string> packages;
  for (const archive::Member& member : inputs.artifact.members) {
    const std::string path = inputs.artifact.installed_path(member.path);
    const std::string folder = io::parent_of(path);
    if (io::file_name(path) != "__init__.py" || folder.empty() || !io::is_within("", path)) continue;
    const auto named = [&](const std::string& name) {
      return io::is_within(folder, io::replace_all(name, ".", "/"));
    };
    if (std::ranges::none_of(inputs.options.namespaces, named) && !inputs.declares_namespace(member))
      packages[folder] = member.path;
  }
  const auto outermost = [&](std::string folder) {
    std::string found;
    for (; !folder.empty(); folder = io::parent_of(folder))
      found = packages.contains(folder) ? packages.at(folder) : found;
    return found;
  };
  bool hooks_all = std::ranges::none_of(inputs.graph.nodes, is_loaded_by_python);
  for (const Node& node : inputs.graph.nodes) {
    if (!is_loaded_by_python(node)) continue;
    if (const std::string package = outermost(io::parent_of(node.location.path));
        !package.empty() && !node.name.starts_with("__init__.")) {
      add_once(plan.loader.packages, package);
    } else if (!node.module.empty() && !node.name.starts_with("__init__.")) {
      plan.loader.shims.push_back(node.member);
    } else {
      hooks_all = true;
    }
  }
  if (!hooks_all) return;
  // Any of the packages may be the one that opens a library.
  for (const auto& [folder, member] : packages) add_once(plan.loader.packages, outermost(folder));
}

}  // namespace

void plan_outside(const Inputs& inputs, Plan& plan) {
  list_externals(inputs, plan);
  if (!inputs.artifact.wheel) return;
  declare_requirements(inputs, plan);
  Loader& loader = plan.loader;
  const bool borrows =
      !loader.borrowed.empty() && std::ranges::any_of(inputs.graph.nodes, is_loaded_by_python);
  if (!inputs.policy.python_loader || (!borrows && loader.folders.empty() && loader.preloads.empty())) return;
  list_dependants(inputs, loader);
  place_hooks(inputs, plan);
  loader.module = "_rocwheel_" + archive::normalise_name(inputs.artifact.name());
  std::erase_if(loader.module, [](char c) { return c != '_' && !io::is_alphanumeric(c); });
  if (loader.packages.empty() && loader.shims.empty()) {
    plan.warnings.push_back(fmt::format(
        "it has no Python package from which to find its libraries. Run \"import {}\" before loading them",
        loader.module));
  }
}

}  // namespace rocwheel::plan
