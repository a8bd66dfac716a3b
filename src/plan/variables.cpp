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
    for (const scan::DataSet& set : node.is_own() ? std::vector<scan::DataSet>{} : node.data) {
      if (set.variable.empty() || set.files.empty()) continue;
      plan.loader.variables.push_back(variable_for(set, io::parent_of(inputs.artifact.installed_path(path))));
    }
  }
}

}  // namespace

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
  if (inputs.artifact.wheel && inputs.policy.python_loader) return;
  for (const Loader::Variable& variable : plan.loader.variables) {
    plan.warnings.push_back(
        fmt::format("with no Python loader, nothing sets {}. Set it to {} before the libraries are used",
                    variable.name, io::replace_all(variable.value, "{site}", "<the artifact's folder>")));
  }
  plan.loader.variables.clear();
}

}  // namespace rocwheel::plan
