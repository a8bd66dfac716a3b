// What a repair adds besides libraries and their data: the user's files, and the variables that lead to both.

#include "rocwheel/io/path.hpp"
#include "steps.hpp"

namespace rocwheel::plan {
namespace {

/// "{libs}" is the folder that stands for ROCm's root: it holds lib/ and include/, or else the libraries.
std::string place_of(const Planning& inputs, const Plan& plan, const std::string& destination) {
  constexpr std::string_view kLibs = "{libs}";
  if (!io::is_within(kLibs, destination)) return io::join_path(inputs.artifact.top, destination);
  const std::string root =
      plan.libs_folder.ends_with("/lib") ? io::parent_of(plan.libs_folder) : plan.libs_folder;
  return root + destination.substr(kLibs.size());
}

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

void plan_additions(const Planning& inputs, const Paths& paths, Plan& plan) {
  for (const scan::DataSet& set : inputs.graph.added_data) {
    for (const scan::DataFile& file : set.files)
      plan.data.push_back({.path = place_of(inputs, plan, file.path),
                           .owner = 0,
                           .file = &file,
                           .reason = "added from " + set.name});
  }
  point_at_data(inputs, paths, plan);
  for (const auto& [name, destination] : inputs.policy.environment) {
    const std::string place = place_of(inputs, plan, destination);
    const bool is_list = name == "PATH";
    plan.loader.variables.push_back({.name = name,
                                     .value = io::join_path("{site}", place),
                                     .marker = place,
                                     .appends = is_list,
                                     .is_path_list = is_list});
  }
  if (inputs.artifact.wheel && inputs.policy.python_loader) return;
  for (const Loader::Variable& variable : plan.loader.variables) {
    plan.warnings.push_back(
        fmt::format("with no Python loader, nothing sets {}. Set it to {} before the libraries are used",
                    variable.name, io::replace_all(variable.value, "{site}", "<the artifact's folder>")));
  }
  plan.loader.variables.clear();
}

}  // namespace rocwheel::plan
