#include "sets/place/device_files.hpp"

#include "scan/inventory.hpp"

namespace rocwheel::sets {
namespace {

bool has_code_for_gpus(const scan::Node& node) {
  return std::ranges::any_of(node.binary->device.listing.targets(),
                             [](const gpu::Target& target) { return target.processor != gpu::kSpirv; });
}

/// What needs one of `files` joins them, and a plug-in goes with its library. Returns whether any did.
bool add_dependants(const scan::Graph& graph, std::set<scan::NodeId>& files) {
  const std::size_t before = files.size();
  for (const scan::Node& node : graph.nodes) {
    if (!goes_with_libraries(node)) continue;
    for (const scan::Edge& edge : node.edges) {
      if (!graph.ships(edge) || !goes_with_libraries(graph.nodes[*edge.target])) continue;
      if (files.contains(*edge.target)) files.insert(node.id);
      if (files.contains(node.id) && edge.need.link == scan::Link::companion) files.insert(*edge.target);
    }
  }
  return files.size() != before;
}

std::vector<scan::NodeId> list_linked(const scan::Graph& graph, scan::NodeId id) {
  return graph.closure(id, [&](const scan::Edge& edge) { return edge.required && graph.ships(edge); });
}

/// For each node, whether it is of no use without a GPU's files or ROCm's.
std::vector<bool> list_gpu_users(const scan::Graph& graph) {
  const std::vector<bool> is_for_gpus = list_of(graph.nodes, [](const scan::Node& node) {
    return node.decision.is_rocm() || differs_between_gpus(node);
  });
  return list_of(graph.nodes, [&](const scan::Node& node) {
    return std::ranges::any_of(list_linked(graph, node.id), [&](scan::NodeId id) { return is_for_gpus[id]; });
  });
}

/// The artifact's own members that go with `files`: their data, and the kernel files.
std::set<std::string> list_members_with(const scan::Graph& graph, const std::set<scan::NodeId>& files) {
  std::set<std::string> members;
  for (const scan::NodeId id : files) {
    for (const scan::DataFile& file : graph.nodes[id].data_files()) members.insert(file.member);
  }
  for (const scan::DeviceFile* file : scan::list_kernel_files(graph)) {
    if (file->is_loadable) members.insert(file->member);
  }
  return members;
}

}  // namespace

bool differs_between_gpus(const scan::Node& node) {
  return has_code_for_gpus(node) || plan::has_data_for_gpus(node) ||
         !gpu::targets_in_path(node.companion_path).empty();
}

std::set<scan::NodeId> find_device_files(const scan::Graph& graph) {
  std::set<scan::NodeId> found;
  for (const scan::Node& node : graph.nodes) {
    if (goes_with_libraries(node) && differs_between_gpus(node)) found.insert(node.id);
  }
  while (add_dependants(graph, found)) {
  }
  return found;
}

void check_windows_programs(const Layout& layout, const scan::Graph& graph, const plan::Plan& plan) {
  const auto is_for_device = [&](const std::string& path) { return layout.is_for_device(path); };
  for (const plan::Binary& binary : plan.binaries) {
    const auto stray = std::ranges::find_if_not(binary.copies, is_for_device);
    if (!is_for_device(binary.path) || stray == binary.copies.end()) continue;
    refuse(
        "{} differs between GPUs, but a Windows program needs it beside itself, as {}. Repair without "
        "--split, or with --split and no --gfx",
        graph.nodes[binary.node].name, *stray);
  }
}

bool is_own_program(const scan::Node& node) {
  return node.is_own() && node.binary->is_program && node.companion_path.empty();
}

std::set<scan::NodeId> find_add_on_files(const scan::Graph& graph) {
  const std::vector<bool> uses_gpu = list_gpu_users(graph);
  std::set<scan::NodeId> files;
  std::vector<scan::NodeId> roots;
  for (const scan::Node& node : graph.nodes) {
    if (node.shipped) files.insert(node.id);
    if (is_own_program(node) || (node.is_own() && !uses_gpu[node.id] && node.companion_path.empty()))
      roots.push_back(node.id);
  }
  for (const scan::Edge& edge : graph.included) {
    if (edge.target && !uses_gpu[*edge.target]) roots.push_back(*edge.target);
  }
  const auto stays = [&](const scan::Edge& edge) {
    return graph.ships(edge) && !differs_between_gpus(graph.nodes[*edge.target]) &&
           (edge.required || !uses_gpu[*edge.target]);
  };
  for (const scan::NodeId id : graph.reach(roots, stays)) files.erase(id);
  return files;
}

Strings list_programs_needing(const scan::Graph& graph, const std::set<scan::NodeId>& files) {
  const auto is_among_them = [&](scan::NodeId id) { return files.contains(id); };
  const auto needs_one = [&](const scan::Node& node) {
    return is_own_program(node) && std::ranges::any_of(list_linked(graph, node.id), is_among_them);
  };
  return list_where(graph.nodes, needs_one, &scan::Node::member);
}

InstallPaths divide_paths(const archive::Artifact& artifact, const scan::Graph& graph,
                          const plan::Plan& plan) {
  const std::set<scan::NodeId> files = find_add_on_files(graph);
  InstallPaths paths;
  const auto add = [&](const std::string& path, bool is_for_gpus) {
    (is_for_gpus ? paths.add_on : paths.base).insert(path);
  };
  for (const plan::Binary& binary : plan.binaries) {
    add(binary.path, files.contains(binary.node));
    for (const std::string& copy : binary.copies) add(copy, files.contains(binary.node));
  }
  for (const plan::Forwarder& forwarder : plan.forwarders)
    add(forwarder.path, files.contains(forwarder.node));
  for (const plan::Data& data : plan.data) add(data.path, data.owner && files.contains(*data.owner));
  for (const plan::GeneratedFile& file : plan.generated)
    add(file.path, file.owner && files.contains(*file.owner));

  const std::set<std::string> with_files = list_members_with(graph, files);
  const std::set<std::string> dropped(plan.dropped_members.begin(), plan.dropped_members.end());
  const std::map<std::string, std::string> links = archive::follow_links(artifact.members);
  for (const archive::Member& member : artifact.members) {
    // A link goes where its file goes.
    const std::string& file = links.contains(member.path) ? links.at(member.path) : member.path;
    if (!dropped.contains(file)) add(member.path, paths.add_on.contains(file) || with_files.contains(file));
  }
  return paths;
}

}  // namespace rocwheel::sets
