#include "placement.hpp"

#include "rocwheel/io/hash.hpp"
#include "rocwheel/io/path.hpp"

namespace rocwheel::split {
namespace {

bool has_data_for_gpus(const scan::Node& node) {
  const auto names_gpus = [](const scan::DataFile& file) { return !file.targets.empty(); };
  return std::ranges::any_of(
      node.data, [&](const scan::DataSet& set) { return std::ranges::any_of(set.files, names_gpus); });
}

bool differs_between_gpus(const scan::Graph& graph, scan::NodeId id, const PreparedByDevice& files) {
  const scan::Node& node = graph.nodes[id];
  return has_data_for_gpus(node) || !gpu::targets_in_path(node.companion_path).empty() ||
         std::ranges::any_of(files, [&](const plan::Prepared& device) { return device.at(id).pruned; });
}

/// A library and its plug-ins go together. Returns whether that added to `files`.
bool add_neighbours(const scan::Graph& graph, std::set<scan::NodeId>& files) {
  const std::size_t before = files.size();
  for (scan::NodeId id = 0; id < graph.nodes.size(); ++id) {
    if (!graph.nodes[id].is_vendored()) continue;
    for (const scan::Edge& edge : graph.nodes[id].edges) {
      if (!edge.target || edge.need.link != scan::Link::companion || !graph.nodes[*edge.target].is_vendored())
        continue;
      if (files.contains(id) || files.contains(*edge.target)) files.insert({id, *edge.target});
    }
  }
  return files.size() != before;
}

Strings entries_for_every_device(const Layout& layout, const Strings& entries) {
  const std::string planned = "/" + layout.devices[0].folder + "/";
  Strings result;
  for (const std::string& entry : entries) {
    for (const Home& home : layout.devices)
      add_once(result, io::replace_all(entry, planned, "/" + home.folder + "/"));
  }
  return result;
}

void move_to_device(const Layout& layout, const Home& home, plan::Plan& plan) {
  const auto move = [&](std::string& path) { path.replace(0, layout.devices[0].folder.size(), home.folder); };
  for (plan::Binary& binary : plan.binaries) {
    move(binary.path);
    std::ranges::for_each(binary.copies, move);
  }
  for (plan::Forwarder& forwarder : plan.forwarders) move(forwarder.path);
  for (plan::Data& data : plan.data) move(data.path);
}

/// As planned: where the libraries of a device wheel look for their data.
Strings list_device_data_folders(const Layout& layout, const scan::Graph& graph, const plan::Plan& plan) {
  Strings folders;
  for (const plan::Binary& binary : plan.binaries) {
    if (!layout.is_for_device(binary.path)) continue;
    for (const scan::DataSet& set : graph.nodes[binary.node].data)
      folders.push_back(io::normal_path(io::join_path(io::parent_of(binary.path), set.name)));
  }
  return folders;
}

}  // namespace

std::set<scan::NodeId> find_device_files(const scan::Graph& graph, const PreparedByDevice& files) {
  std::set<scan::NodeId> found;
  for (scan::NodeId id = 0; id < graph.nodes.size(); ++id) {
    if (graph.nodes[id].is_vendored() && differs_between_gpus(graph, id, files)) found.insert(id);
  }
  while (add_neighbours(graph, found)) {
  }
  return found;
}

plan::Prepared name_alike(const PreparedByDevice& files) {
  plan::Prepared result = files[0];
  for (auto& [id, file] : result) {
    std::set<std::string> seeds;
    for (const plan::Prepared& device : files) {
      seeds.insert(device.at(id).name_seed);
      if (file.obstacle.empty()) file.obstacle = device.at(id).obstacle;
    }
    if (seeds.size() > 1) file.name_seed = io::hex(io::sha256(io::join({seeds.begin(), seeds.end()}, "")));
  }
  return result;
}

void follow_device_libraries(const Layout& layout, const scan::Graph& graph, plan::Plan& plan) {
  const Strings folders = list_device_data_folders(layout, graph, plan);
  const auto place_of = [&](const std::string& path) {
    if (!layout.runtime.holds(path)) return path;
    const std::string moved = layout.devices.at(0).folder + path.substr(layout.runtime.folder.size());
    const auto holds = [&](const std::string& folder) { return io::is_within(folder, moved); };
    return std::ranges::any_of(folders, holds) ? moved : path;
  };
  if (folders.empty()) return;
  std::set<std::string> taken;
  for (plan::Data& data : plan.data) {
    if (!data.reason.empty()) data.path = place_of(data.path);
    if (!taken.insert(data.path).second)
      fail("{}: it would be added as {}, where there is a file already. Add it under another name",
           data.file->content->name(), data.path);
  }
  for (plan::Loader::Variable& variable : plan.loader.variables) {
    const std::string place = place_of(variable.marker);
    if (place == variable.marker) continue;
    variable.value = io::replace_all(variable.value, variable.marker, place);
    variable.marker = place;
  }
}

void reach_every_device(const Layout& layout, plan::Plan& plan) {
  if (layout.devices.empty()) return;
  for (plan::Binary& binary : plan.binaries) {
    if (binary.change.search_path)
      binary.change.search_path = entries_for_every_device(layout, *binary.change.search_path);
  }
  for (plan::Forwarder& forwarder : plan.forwarders)
    forwarder.search_path = io::join(entries_for_every_device(layout, {forwarder.search_path}), ":");
}

Strings check_programs(const Layout& layout, const scan::Graph& graph, const plan::Plan& plan) {
  const auto is_for_device = [&](const std::string& path) { return layout.is_for_device(path); };
  std::set<scan::NodeId> device_files;
  for (const plan::Binary& binary : plan.binaries) {
    if (!is_for_device(binary.path)) continue;
    device_files.insert(binary.node);
    const auto stray = std::ranges::find_if_not(binary.copies, is_for_device);
    if (stray == binary.copies.end()) continue;
    refuse(
        "{} differs between GPUs, but a Windows program needs it beside itself, as {}. Repair without "
        "--split, or with --split and no --gfx",
        graph.nodes[binary.node].name, *stray);
  }
  Strings warnings;
  for (scan::NodeId id = 0; id < graph.nodes.size(); ++id) {
    const scan::Node& node = graph.nodes[id];
    if (!node.is_own() || !node.binary->is_program || layout.devices.size() < 2) continue;
    const auto reached = graph.closure(id, [&](const scan::Edge& edge) { return graph.ships(edge); });
    if (std::ranges::none_of(reached, [&](scan::NodeId other) { return device_files.contains(other); }))
      continue;
    warnings.push_back(
        fmt::format("{} is a program, and takes the first device wheel that is installed, whatever the GPU. "
                    "Tell its users to install only one",
                    node.member));
  }
  return warnings;
}

plan::Plan keep_paths(plan::Plan plan, const std::function<bool(const std::string&)>& keep) {
  std::vector<plan::Binary> binaries;
  for (plan::Binary& binary : plan.binaries) {
    Strings paths = {binary.path};
    append(paths, binary.copies);
    std::erase_if(paths, std::not_fn(keep));
    if (paths.empty()) continue;
    binary.path = paths[0];
    binary.copies.assign(paths.begin() + 1, paths.end());
    binaries.push_back(std::move(binary));
  }
  plan.binaries = std::move(binaries);
  std::erase_if(plan.forwarders, [&](const plan::Forwarder& forwarder) { return !keep(forwarder.path); });
  std::erase_if(plan.data, [&](const plan::Data& data) { return !keep(data.path); });
  return plan;
}

plan::Plan plan_home(const Layout& layout, const Home& home, const scan::Graph& graph,
                     const plan::Plan& whole) {
  const Home& planned = home.is_runtime() ? home : layout.devices[0];
  plan::Plan plan = keep_paths(whole, [&](const std::string& path) { return planned.holds(path); });
  if (home.is_runtime()) return plan;
  const gpu::Choices& gpus = home.device.gpus;
  std::erase_if(plan.binaries, [&](const plan::Binary& binary) {
    return !plan::is_wanted(gpu::targets_in_path(graph.nodes[binary.node].companion_path), gpus);
  });
  std::erase_if(plan.data,
                [&](const plan::Data& data) { return !plan::is_wanted(data.file->targets, gpus); });
  move_to_device(layout, home, plan);
  return plan;
}

}  // namespace rocwheel::split
