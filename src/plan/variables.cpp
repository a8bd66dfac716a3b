// The variables that lead to the libraries' data, and to the files that the user adds.

#include "rocwheel/io/path.hpp"
#include "steps.hpp"

namespace rocwheel::plan {
namespace {

/// Each "{}/PATH" in the set's value becomes a path from the site folder.
Loader::Variable variable_for(const scan::DataSet& set, const std::string& library_folder) {
  Loader::Variable variable{.name = set.variable, .appends = set.is_headers};
  Strings words = io::words(set.value, " ");
  for (std::string& word : words) {
    const std::size_t at = word.find("{}");
    variable.marker = io::normal_path(library_folder + word.substr(at + 2));
    word = word.substr(0, at) + "{site}/" + variable.marker;
  }
  variable.value = io::join(words, " ");
  return variable;
}

void point_at_data(const Planning& inputs, const Paths& paths, Plan& plan) {
  for (const auto& [id, path] : paths) {
    const scan::Node& node = inputs.graph.nodes[id];
    const std::string place = inputs.artifact.installed_path(path);
    if (const policy::Library* library = node.decision.library;
        !node.is_own() && library != nullptr && !library->path_variable.empty())
      plan.loader.variables.push_back(
          {.name = library->path_variable, .value = "{site}/" + place, .marker = place});
    for (const scan::DataSet& set : node.is_own() ? std::vector<scan::DataSet>{} : node.data) {
      if (set.variable.empty() || set.files.empty()) continue;
      plan.loader.variables.push_back(variable_for(set, io::parent_of(place)));
    }
  }
}

}  // namespace

bool links_environment_library(const Planning& inputs, const scan::Node& node, const std::string& path) {
  if (node.binary->needs.empty() || inputs.graph.is_left_alone(node)) return false;
  // Where all link it, it runs before the initialisers of each.
  if (!inputs.artifact.wheel) return true;
  return node.is_own() && node.binary->is_program && io::is_within("", inputs.artifact.installed_path(path));
}

void plan_variables(const Planning& inputs, const Placement& placement, Plan& plan) {
  point_at_data(inputs, placement.binaries, plan);
  for (const auto& [name, place] : placement.variables) {
    const bool is_list = name == "PATH";
    plan.loader.variables.push_back({.name = name,
                                     .value = io::join_path("{site}", place),
                                     .marker = place,
                                     .appends = is_list,
                                     .is_path_list = is_list});
  }
  for (const auto& [name, value] : inputs.policy.plain_environment)
    plan.loader.variables.push_back({.name = name, .value = value});
  const auto links_it = [&](const auto& binary) {
    return links_environment_library(inputs, inputs.graph.nodes[binary.first], binary.second);
  };
  if (std::ranges::any_of(placement.binaries, links_it))
    plan.environment_library = make_environment_library(inputs, placement, plan.loader.variables);
  if (inputs.artifact.wheel && inputs.policy.python_loader) return;
  if (plan.environment_library && !inputs.artifact.wheel) return;
  for (const Loader::Variable& variable : plan.loader.variables) {
    plan.warnings.push_back(
        fmt::format("with no Python loader, nothing sets {}. Set it to {} before the libraries are used",
                    variable.name, io::replace_all(variable.value, "{site}", "<the artifact's folder>")));
  }
  plan.loader.variables.clear();
}

}  // namespace rocwheel::plan
