#include <set>

#include "repair/plan/steps.hpp"
#include "scan/back_ends.hpp"
#include "scan/python/distributions.hpp"
#include "scan/python/interpreter.hpp"

namespace rocwheel::plan {
namespace {

using scan::Edge;
using scan::Node;

bool is_loaded_by_python(const Node& node) {
  return node.is_own() && node.is_root && !node.binary->is_program;
}

using Borrowings = std::map<std::string, Loader::Borrowed>;

void borrow(const Planning& planning, const Edge& edge, bool required, Borrowings& borrowings) {
  Loader::Borrowed& borrowed = borrowings[edge.decision.provider];
  policy::Provider& provider = borrowed.provider = planning.policy.providers.at(edge.decision.provider);
  if (!provider.later_index.empty() && planning.graph.release >= provider.later_index_since)
    provider.index = provider.later_index;
  const std::string name = planning.graph.outside_name(edge);
  if (Loader::Library* known = find_by(borrowed.libraries, name, &Loader::Library::name)) {
    known->required = known->required || required;
  } else {
    borrowed.libraries.push_back(
        {name, edge.decision.library != nullptr ? edge.decision.library->package : "", required});
  }
}

bool stays_outside(const scan::Graph& graph, const Edge& edge) {
  return !graph.ships(edge) && edge.required && edge.decision.action != policy::Action::drop;
}

Borrowings list_borrowings(const Planning& planning, const scan::LoadGroup& files) {
  const scan::Graph& graph = planning.graph;
  Borrowings borrowings;
  for (const scan::NodeId file : files) {
    for (const Edge& edge : graph.nodes[file].edges) {
      if (!stays_outside(graph, edge) || edge.decision.provider.empty()) continue;
      // What it needed here is loaded first from the same place, in case the user's copy has no search path.
      const auto same_provider = [&](const Edge& other) {
        return other.decision.provider == edge.decision.provider && other.required;
      };
      std::vector<scan::NodeId> needs;
      if (edge.target) needs = graph.closure(*edge.target, same_provider);
      for (const scan::NodeId id : needs) {
        for (const Edge& below : graph.nodes[id].edges) {
          if (same_provider(below)) borrow(planning, below, false, borrowings);
        }
      }
      borrow(planning, edge, true, borrowings);
    }
  }
  return borrowings;
}

void list_externals(const scan::Graph& graph, Plan& plan) {
  graph.for_each_shipped_edge([&](const Node&, const Edge& edge) {
    const std::string name = graph.outside_name(edge);
    if (stays_outside(graph, edge) && !has(plan.externals, name, &External::name))
      plan.externals.push_back({name, edge.decision});
  });
  std::ranges::sort(plan.externals, {}, &External::name);
}

void plan_back_ends(const Planning& planning, Loader& loader) {
  const scan::Graph& graph = planning.graph;
  const auto needs_gpu = [](const scan::BackEnd& back_end) {
    return back_end.vendor != scan::BackEnd::Vendor::none;
  };
  for (const scan::BackEnd& back_end : graph.back_ends) {
    Loader::BackEnd entry{.borrowed = list_borrowings(planning, scan::list_reached(graph, back_end)),
                          .at_import = std::ranges::count_if(graph.back_ends, needs_gpu) == 1};
    if (entry.borrowed.empty()) continue;
    for (const scan::NodeId id : back_end.roots) {
      entry.files.push_back(graph.nodes[id].location.path);
      if (!graph.nodes[id].module.empty()) entry.modules.push_back(graph.nodes[id].module);
    }
    // The provider is required all the same.
    for (const auto& [name, borrowed] : entry.borrowed) loader.borrowed[name].provider = borrowed.provider;
    loader.back_ends.push_back(std::move(entry));
  }
}

/// Notes in each borrowed library that `root` needs it.
void note_dependant(const scan::Graph& graph, scan::NodeId root, const std::string& name,
                    Strings Loader::Library::* list, Loader& loader) {
  for (const scan::NodeId id :
       graph.closure(root, [&](const Edge& edge) { return edge.required && graph.ships(edge); })) {
    for (const Edge& edge : graph.nodes[id].edges) {
      const auto borrowed = loader.borrowed.find(edge.decision.provider);
      if (!edge.required || graph.ships(edge) || borrowed == loader.borrowed.end()) continue;
      for (Loader::Library& library : borrowed->second.libraries) {
        if (library.name == graph.outside_name(edge)) add_once(library.*list, name);
      }
    }
  }
}

void list_dependants(const Planning& planning, Plan& plan) {
  Loader& loader = plan.loader;
  const auto note_file = [&](scan::NodeId id, const std::string& path) {
    const bool has_alias =
        std::ranges::any_of(loader.aliases, [&](const auto& alias) { return alias.second == path; });
    if (has(loader.libraries, path) || has(loader.preloads, path) || has_alias)
      note_dependant(planning.graph, id, path, &Loader::Library::files, loader);
  };
  for (const Binary& binary : plan.binaries) {
    const Node& node = planning.graph.nodes[binary.node];
    const std::string path = planning.artifact.installed_path(binary.path);
    if (!node.module.empty()) {
      loader.all_modules.push_back(node.module);
      if (!node.back_end) loader.modules.push_back(node.module);
      note_dependant(planning.graph, binary.node, node.module, &Loader::Library::modules, loader);
    } else if (is_loaded_by_python(node)) {
      loader.libraries.push_back(path);
    }
    note_file(binary.node, path);
  }
  for (const Forwarder& forwarder : plan.forwarders)
    note_file(forwarder.node, planning.artifact.installed_path(forwarder.path));
}

Strings list_runtimes(const Planning& planning, const Plan& plan) {
  Strings runtimes;
  for (const Binary& binary : plan.binaries) {
    const Node& node = planning.graph.nodes[binary.node];
    if (node.decision.has_role(policy::role::kHipRuntime) && !node.is_forwarder())
      runtimes.push_back(planning.artifact.installed_path(binary.path));
  }
  for (const External& library : plan.externals) {
    if (library.decision.has_role(policy::role::kHipRuntime)) runtimes.push_back(library.name);
  }
  return runtimes;
}

std::vector<Loader::Shared> list_shared(const Planning& planning, const Plan& plan) {
  std::vector<Loader::Shared> shared;
  for (const Binary& binary : plan.binaries) {
    const Node& node = planning.graph.nodes[binary.node];
    if (!node.decision.is_rocm() || node.decision.library == nullptr || node.binary->is_program ||
        io::file_name(binary.path) != node.usual_name())
      continue;
    const bool has_gpu_data =
        std::ranges::any_of(node.data, [](const scan::DataSet& set) { return !set.is_headers; });
    shared.push_back({planning.artifact.installed_path(binary.path), node.decision.library->symbols,
                      node.binary->device.section || has_gpu_data});
  }
  for (const Node& node : planning.graph.nodes) {
    if (!node.shipped && node.decision.is_rocm()) shared.push_back({node.usual_name(), {}});
  }
  return shared;
}

/// The first part of the name of each Python module.
Strings list_tops(const archive::Artifact& artifact) {
  Strings tops;
  for (const archive::Member& member : artifact.members) {
    const std::string path = artifact.installed_path(member.path);
    if (path.ends_with(".py") && io::is_within("", path))
      add_once(tops, path.substr(0, path.find_first_of("/.")));
  }
  return tops;
}

/// The __init__.py members that other distributions install too.
std::set<std::string> list_shared_inits(const Planning& planning) {
  std::set<std::string> shared = planning.declarations.namespace_inits;
  const scan::PythonPackages packages(planning.artifact);
  for (const auto& [folder, member] : packages.all()) {
    for (const std::string& name : planning.options.namespaces) {
      if (io::is_within(folder, io::replace_all(name, ".", "/"))) shared.insert(member);
    }
  }
  return shared;
}

/// Hooks the outermost regular package above each binary. A namespace package never gets an __init__.py.
void place_hooks(const Planning& planning, Plan& plan) {
  const scan::PythonPackages packages(planning.artifact, list_shared_inits(planning));
  const auto hook = [&](const std::string& folder) {
    add_once(plan.loader.packages, packages.all().at(folder));
    add_once(plan.loader.imports, io::replace_all(folder, "/", "."));
  };
  bool hooks_all = std::ranges::none_of(planning.graph.nodes, is_loaded_by_python);
  for (const Node& node : planning.graph.nodes) {
    if (!is_loaded_by_python(node)) continue;
    const std::string package = packages.outermost(io::parent_of(node.location.path));
    const bool is_package_itself = node.name.starts_with("__init__.");
    if (!package.empty() && !is_package_itself) {
      hook(package);
    } else if (!node.module.empty() && !is_package_itself) {
      plan.loader.shims.push_back(node.member);
      if (!node.back_end) add_once(plan.loader.imports, node.module);
    } else {
      hooks_all = true;
    }
  }
  if (!hooks_all) return;
  // Any of the packages may be the one that opens a library.
  for (const auto& [folder, member] : packages.all()) hook(packages.outermost(folder));
}

/// Whether each Python that the wheel's tags allow is too old for the loader module.
bool is_for_old_pythons(const archive::Artifact& artifact) {
  if (!artifact.wheel || has(artifact.wheel->name.abis, "abi3")) return false;
  return std::ranges::all_of(artifact.wheel->name.pythons, [](const std::string& tag) {
    return io::matches_any({"??2*", fmt::format("[cp]p3[0-{}]", scan::kOldestPython - 1)}, tag);
  });
}

void plan_loader(const Planning& planning, const SetLinks& links, Plan& plan) {
  Loader& loader = plan.loader;
  const scan::Graph& graph = planning.graph;
  if (links.has_chooser || planning.policy.is_for_rocm())
    loader.support = support_package(planning.artifact.name());
  loader.has_chooser = links.has_chooser;
  if (links.has_chooser) loader.first_imports.push_back(loader.support + ".chooser");
  const bool borrows = !loader.borrowed.empty() && std::ranges::any_of(graph.nodes, is_loaded_by_python);
  loader.is_needed = borrows || !loader.folders.empty() || !loader.preloads.empty() ||
                     !loader.first_imports.empty() || !loader.variables.empty() || !loader.aliases.empty();
  if (is_for_old_pythons(planning.artifact)) {
    if (loader.is_needed)
      refuse(
          "{}: it needs rocwheel's loader module, which runs on Python 3.{} and later. Build it for such a "
          "Python",
          planning.artifact.path, scan::kOldestPython);
    loader.support.clear();
  }
  if (!loader.is_needed && loader.support.empty()) return;
  loader.module = loader_module(planning.artifact.name());
  loader.runtimes = list_runtimes(planning, plan);
  loader.shared = list_shared(planning, plan);
  if (!loader.aliases.empty()) loader.tops = list_tops(planning.artifact);
  list_dependants(planning, plan);
  // The import also warns of a GPU that was pruned away, and leads PyInstaller to the bundled files.
  const bool has_gpu_work = !loader.support.empty() && uses_rocm(graph, planning.policy);
  if (has_gpu_work && links.is_pruned) loader.first_imports.push_back(loader.support + ".gpus");

  if (loader.is_needed || (has_gpu_work && (links.is_pruned || graph.vendors_anything())))
    place_hooks(planning, plan);
  const bool is_imported = !loader.packages.empty() || !loader.shims.empty();
  const bool can_be_frozen = is_imported && !loader.support.empty();
  const auto is_imported_first = [](const auto& borrowed) {
    return !borrowed.second.provider.import.empty();
  };
  loader.needs_freezing_help =
      can_be_frozen && (graph.vendors_anything() || !loader.first_imports.empty() || !loader.shims.empty() ||
                        !loader.libraries.empty() || !graph.device_files.empty() ||
                        std::ranges::any_of(loader.borrowed, is_imported_first));
  loader.offers_freezing_hook = can_be_frozen && !planning.declarations.has_freezing_hooks;
  if (can_be_frozen && !loader.offers_freezing_hook)
    plan.notes.push_back(
        fmt::format("{} has hooks of its own for PyInstaller. Add {}.list_hook_folders() to their folders",
                    planning.artifact.name(), loader.support));
  if (!loader.is_needed || is_imported) return;
  if (links.has_several_devices && !loader.libraries.empty()) {
    refuse(
        "{}: it has no Python package whose import could choose a device wheel for {}. Add one, join the "
        "entries of --gfx with \"+\", or drop --split",
        planning.artifact.path, loader.libraries[0]);
  }
  plan.warnings.push_back(fmt::format(
      "it has no Python package from which to find its libraries. Run \"import {}\" before loading them",
      loader.module));
}

}  // namespace

void plan_outside(const Planning& planning, const SetLinks& links, Plan& plan) {
  Loader& loader = plan.loader;
  list_externals(planning.graph, plan);
  loader.borrowed = list_borrowings(planning, scan::list_core(planning.graph));
  plan_back_ends(planning, loader);
  if (!planning.artifact.wheel) return;
  plan_requirements(planning, plan);
  append(plan.requirements, links.requirements);
  for (const auto& [extra, lines] : links.extras) append(plan.extras[extra], lines);
  if (planning.policy.python_loader) plan_loader(planning, links, plan);
}

}  // namespace rocwheel::plan
