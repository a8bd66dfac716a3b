// The variables that lead to the libraries' data, and to the files that the user adds.

#include "repair/plan/added_libraries.hpp"
#include "repair/plan/steps.hpp"

namespace rocwheel::plan {
namespace {

/// Each "{}/PATH" in the set's value becomes a path from the site folder.
Loader::Variable variable_for(const scan::DataSet& set, const std::string& library_folder) {
  Loader::Variable variable{.name = set.variable, .appends = true};
  Strings words = io::words(set.value, " ");
  for (std::string& word : words) {
    const std::size_t at = word.find("{}");
    variable.marker = io::normal_path(library_folder + word.substr(at + 2));
    word = word.substr(0, at) + "{site}/" + variable.marker;
  }
  variable.value = io::join(words, " ");
  return variable;
}

void point_at_data(const Planning& planning, const Paths& paths, Plan& plan) {
  for (const auto& [id, path] : paths) {
    const scan::Node& node = planning.graph.nodes[id];
    if (node.is_own()) continue;
    const std::string place = planning.artifact.installed_path(path);
    if (const policy::Library* library = node.decision.library;
        library != nullptr && !library->path_variable.empty())
      plan.loader.variables.push_back(
          {.name = library->path_variable, .value = "{site}/" + place, .marker = place, .is_shared = true});
    for (const scan::DataSet& set : node.data) {
      if (set.variable.empty() || set.files.empty() || !set.is_headers)
        continue;  // The rest is a shim's job.
      plan.loader.variables.push_back(variable_for(set, io::parent_of(place)));
    }
  }
}

bool links_environment_library(const Planning& planning, const scan::Node& node, const std::string& path) {
  if (node.binary->needs.empty() || planning.graph.is_left_alone(node)) return false;
  // Where all link it, it runs before the initialisers of each.
  if (!planning.artifact.wheel) return true;
  return node.is_own() && node.binary->is_program &&
         io::is_within("", planning.artifact.installed_path(path));
}

/// The libraries of the device wheels that a program may load, if it has several wheels to choose from.
Strings list_device_libraries(const scan::Graph& graph, const Placement& placement, scan::NodeId program) {
  if (placement.set.all_devices.size() < 2) return {};
  const auto is_followed = [&](const scan::Edge& edge) { return is_shipped_link(graph, edge); };
  const std::vector<scan::NodeId> reached = graph.closure(program, is_followed);
  const bool may_open_any =
      std::ranges::any_of(reached, [&](scan::NodeId id) { return graph.nodes[id].calls_dlopen; });
  Strings names;
  for (const scan::NodeId id : placement.set.device_files) {
    if (graph.nodes[id].companion_path.empty() && (may_open_any || has(reached, id)))
      names.push_back(io::file_name(placement.binaries.at(id)));
  }
  return names;
}

std::vector<Setting> list_settings(const SetFolders& set, const std::vector<Loader::Variable>& variables,
                                   const Strings& device_libraries) {
  using environment::Kind;
  std::vector<Setting> settings;
  const auto for_any_device = [&](const std::string& text) {
    return device_libraries.empty() ? text : io::replace_all(text, io::parent_of(set.device), "{device}");
  };
  for (const Loader::Variable& variable : variables) {
    const Kind as_list = variable.is_path_list ? Kind::path_list : Kind::options;
    settings.push_back({variable.appends ? as_list : Kind::unless_set, variable.name,
                        for_any_device(variable.marker), for_any_device(variable.value)});
  }
  if (device_libraries.empty()) return settings;
  for (const SetFolders::Device& device : set.all_devices)
    settings.push_back(
        {Kind::device_wheel, device.label, io::parent_of(device.folder), io::join(device.gpus, " ")});
  for (const std::string& name : device_libraries) settings.push_back({Kind::device_library, name, ""});
  return settings;
}

void add_environment_libraries(const Planning& planning, const Placement& placement, Plan& plan) {
  // A runtime wheel may serve other projects too.
  const std::string folder =
      placement.set.runtime.empty() ? placement.libs_folder : planning.artifact.name() + ".scripts";
  const bool can_add = can_add_libraries(planning.graph);
  for (const auto& [id, path] : placement.binaries) {
    const scan::Node& node = planning.graph.nodes[id];
    if (planning.graph.is_windows() || !links_environment_library(planning, node, path)) continue;
    const Strings device_libraries = list_device_libraries(planning.graph, placement, id);
    if (!can_add && !device_libraries.empty()) {
      refuse(
          "{}: {} is a program, and on this platform nothing can choose a device wheel for it. Join the "
          "entries of --gfx with \"+\", or drop --split",
          planning.artifact.path, node.member);
    }
    const std::vector<Setting> settings =
        list_settings(placement.set, plan.loader.variables, device_libraries);
    if (!can_add || settings.empty()) continue;
    GeneratedFile library = make_environment_library(folder, settings);
    plan.added_needs[id].push_back(library.path);
    if (!has(plan.generated, library.path, &GeneratedFile::path))
      plan.generated.push_back(std::move(library));
  }
}

}  // namespace

void plan_variables(const Planning& planning, const Placement& placement, Plan& plan) {
  point_at_data(planning, placement.binaries, plan);
  for (const auto& [name, place] : placement.variables) {
    const bool is_list = name == "PATH";
    plan.loader.variables.push_back({.name = name,
                                     .value = io::join_path("{site}", place),
                                     .marker = place,
                                     .appends = is_list,
                                     .is_path_list = is_list});
  }
  for (const auto& [name, value] : planning.policy.plain_environment)
    plan.loader.variables.push_back({.name = name, .value = value});
  add_environment_libraries(planning, placement, plan);
  if (planning.artifact.wheel && planning.policy.python_loader) return;
  if (!plan.generated.empty() && !planning.artifact.wheel) return;
  for (const Loader::Variable& variable : plan.loader.variables) {
    plan.warnings.push_back(
        fmt::format("with no Python loader, nothing sets {}. Set it to {} before the libraries are used",
                    variable.name, io::replace_all(variable.value, "{site}", "<the artifact's folder>")));
  }
  plan.loader.variables.clear();
}

}  // namespace rocwheel::plan
