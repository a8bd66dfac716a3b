// The place stage for one install: the path of each shipped file.

#include "repair/plan/steps.hpp"
#include "scan/inventory.hpp"

namespace rocwheel::plan {
namespace {

/// The data of the library `id`, for its file at `path`. Several libraries may share one kpack archive.
void place_data_beside(const Planning& planning, scan::NodeId id, const std::string& path,
                       std::set<std::string>& placed, Placement& placement) {
  const scan::Node& node = planning.graph.nodes[id];
  const bool is_in_place = node.is_own() && path == placement.binaries.at(id);
  for (const scan::DataFile& file : node.data_files()) {
    const std::string place = io::normal_path(io::join_path(io::parent_of(path), file.path));
    const bool is_there = node.is_own() && !file.member.empty() && (is_in_place || place == file.member);
    if (!gpu::is_wanted(file.targets, gpus_for(planning, placement.set, id))) {
      if (is_in_place && is_there) placement.dropped_members.push_back(file.member);
    } else if (!is_there && placed.insert(place).second) {
      if (planning.graph.is_windows()) check_room_for_data(planning, path, place);
      placement.data.push_back({place, id, &file});
    }
  }
}

void place_data(const Planning& planning, Placement& placement) {
  std::set<std::string> placed;
  for (const auto& [id, path] : placement.binaries) place_data_beside(planning, id, path, placed, placement);
  if (!planning.graph.is_windows()) return;
  for (const auto& [id, paths] : placement.copies) {
    for (const std::string& path : paths) place_data_beside(planning, id, path, placed, placement);
  }
}

void place_kernel_files(const Planning& planning, Placement& placement) {
  const gpu::Choices& gpus = planning.options.gpus;
  for (const scan::DeviceFile* file : scan::list_kernel_files(planning.graph)) {
    const auto is_kept = [&](const gpu::Target& target) { return gpu::is_wanted({target}, gpus); };
    if (!file->is_loadable || std::ranges::all_of(file->targets, is_kept)) continue;
    if (gpu::is_wanted(file->targets, gpus)) {
      placement.pruned_files.push_back({file, gpus});
    } else {
      placement.dropped_members.push_back(file->member);
    }
  }
}

/// Whether `path` is in a folder where a library of the device wheel looks for data.
bool is_device_data(const Planning& planning, const Placement& placement, const std::string& path) {
  return std::ranges::any_of(placement.set.device_files, [&](scan::NodeId id) {
    const auto holds = [&](const scan::DataSet& set) {
      return io::is_within(io::normal_path(io::join_path(placement.set.device, set.name)), path);
    };
    return std::ranges::any_of(planning.graph.nodes[id].data, holds);
  });
}

/// "{libs}" is the folder that stands for ROCm's root: it holds lib/ and include/, or else the libraries.
std::string place_addition(const Planning& planning, const Placement& placement,
                           const std::string& destination) {
  constexpr std::string_view kLibs = "{libs}";
  if (!io::is_within(kLibs, destination)) return io::join_path(planning.artifact.top, destination);
  const auto place_by = [&](const std::string& libs) {
    return (libs.ends_with("/lib") ? io::parent_of(libs) : libs) + destination.substr(kLibs.size());
  };
  const std::string for_device = place_by(placement.set.device);
  return is_device_data(planning, placement, for_device) ? for_device : place_by(placement.libs_folder);
}

void place_added_binaries(const Planning& planning, Placement& placement) {
  for (const scan::Node& node : planning.graph.nodes) {
    for (const std::string& destination : node.destinations) {
      const std::string path = place_addition(planning, placement, destination);
      if (!placement.binaries.emplace(node.id, path).second) placement.copies[node.id].push_back(path);
    }
  }
}

void place_additions(const Planning& planning, Placement& placement) {
  for (const scan::DataSet& set : planning.graph.added_data) {
    for (const scan::DataFile& file : set.files) {
      if (file.is_binary) continue;
      placement.data.push_back(
          {place_addition(planning, placement, file.path), std::nullopt, &file, set.name});
    }
  }
  for (const auto& [name, destination] : planning.policy.environment)
    placement.variables[name] = place_addition(planning, placement, destination);
}

}  // namespace

const gpu::Choices& gpus_for(const Planning& planning, const SetFolders& set, scan::NodeId id) {
  return set.device_files.contains(id) ? set.gpus : planning.options.gpus;
}

Placement place(const Planning& planning, SetFolders set) {
  Placement placement{.set = std::move(set)};
  place_binaries(planning, placement);
  place_added_binaries(planning, placement);
  if (planning.graph.is_windows()) place_beside_programs(planning, placement);
  place_data(planning, placement);
  place_kernel_files(planning, placement);
  place_additions(planning, placement);
  return placement;
}

}  // namespace rocwheel::plan
