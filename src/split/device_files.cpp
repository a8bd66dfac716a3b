#include "device_files.hpp"

namespace rocwheel::split {
namespace {

bool has_data_for_gpus(const scan::Node& node) {
  const auto names_gpus = [](const scan::DataFile& file) { return !file.targets.empty(); };
  return std::ranges::any_of(
      node.data, [&](const scan::DataSet& set) { return std::ranges::any_of(set.files, names_gpus); });
}

bool has_code_for_gpus(const scan::Node& node) {
  return std::ranges::any_of(node.binary->device.listing.targets(),
                             [](const gpu::Target& target) { return target.processor != gpu::kSpirv; });
}

/// What needs one of `files` joins them, and a plug-in goes with its library. Returns whether any did.
bool add_dependants(const scan::Graph& graph, std::set<scan::NodeId>& files) {
  const std::size_t before = files.size();
  for (scan::NodeId id = 0; id < graph.nodes.size(); ++id) {
    if (!goes_with_libraries(graph.nodes[id])) continue;
    for (const scan::Edge& edge : graph.nodes[id].edges) {
      if (!edge.target || !graph.ships(edge) || !goes_with_libraries(graph.nodes[*edge.target])) continue;
      if (files.contains(*edge.target)) files.insert(id);
      if (files.contains(id) && edge.need.link == scan::Link::companion) files.insert(*edge.target);
    }
  }
  return files.size() != before;
}

}  // namespace

bool differs_between_gpus(const scan::Node& node) {
  return has_code_for_gpus(node) || has_data_for_gpus(node) ||
         !gpu::targets_in_path(node.companion_path).empty();
}

std::set<scan::NodeId> find_device_files(const scan::Graph& graph) {
  std::set<scan::NodeId> found;
  for (scan::NodeId id = 0; id < graph.nodes.size(); ++id) {
    if (goes_with_libraries(graph.nodes[id]) && differs_between_gpus(graph.nodes[id])) found.insert(id);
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

}  // namespace rocwheel::split
