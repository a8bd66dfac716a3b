#include "split/add_on_files.hpp"

#include "archive/links.hpp"
#include "scan/loose_code.hpp"
#include "split/device_files.hpp"

namespace rocwheel::split {
namespace {

std::vector<scan::NodeId> list_linked(const scan::Graph& graph, scan::NodeId id) {
  return graph.closure(id, [&](const scan::Edge& edge) { return edge.required && graph.ships(edge); });
}

/// For each node, whether it is of no use without a GPU's files or ROCm's.
std::vector<bool> list_gpu_users(const scan::Graph& graph) {
  std::vector<bool> is_for_gpus, uses;
  for (const scan::Node& node : graph.nodes)
    is_for_gpus.push_back(node.decision.is_rocm() || differs_between_gpus(node));
  for (scan::NodeId id = 0; id < graph.nodes.size(); ++id)
    uses.push_back(std::ranges::any_of(list_linked(graph, id),
                                       [&](scan::NodeId linked) -> bool { return is_for_gpus[linked]; }));
  return uses;
}

/// The artifact's own members that go with `files`: their data, and the kernel files.
std::set<std::string> list_members_with(const scan::Graph& graph, const std::set<scan::NodeId>& files) {
  std::set<std::string> members;
  for (const scan::NodeId id : files) {
    for (const scan::DataSet& set : graph.nodes[id].data) {
      for (const scan::DataFile& file : set.files) members.insert(file.member);
    }
  }
  for (const scan::DeviceFile* file : scan::list_kernel_files(graph)) {
    if (file->is_loadable) members.insert(file->member);
  }
  return members;
}

}  // namespace

bool is_own_program(const scan::Node& node) {
  return node.is_own() && node.binary->is_program && node.companion_path.empty();
}

std::set<scan::NodeId> find_add_on_files(const scan::Graph& graph) {
  const std::vector<bool> uses_gpu = list_gpu_users(graph);
  std::set<scan::NodeId> files, roots;
  for (scan::NodeId id = 0; id < graph.nodes.size(); ++id) {
    const scan::Node& node = graph.nodes[id];
    if (node.shipped) files.insert(id);
    if (is_own_program(node) || (node.is_own() && !uses_gpu[id] && node.companion_path.empty()))
      roots.insert(id);
  }
  for (const scan::Edge& edge : graph.included) {
    if (edge.target && !uses_gpu[*edge.target]) roots.insert(*edge.target);
  }
  const auto stays = [&](const scan::Edge& edge) {
    return edge.target && graph.ships(edge) && !differs_between_gpus(graph.nodes[*edge.target]) &&
           (edge.required || !uses_gpu[*edge.target]);
  };
  for (const scan::NodeId root : roots) {
    for (const scan::NodeId id : graph.closure(root, stays)) files.erase(id);
  }
  return files;
}

Strings list_programs_needing(const scan::Graph& graph, const std::set<scan::NodeId>& files) {
  Strings programs;
  const auto is_among_them = [&](scan::NodeId id) { return files.contains(id); };
  for (scan::NodeId id = 0; id < graph.nodes.size(); ++id) {
    if (is_own_program(graph.nodes[id]) && std::ranges::any_of(list_linked(graph, id), is_among_them))
      programs.push_back(graph.nodes[id].member);
  }
  return programs;
}

InstallPaths share_out_paths(const archive::Artifact& artifact, const scan::Graph& graph,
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
  for (const plan::Data& data : plan.data) add(data.path, data.reason.empty() && files.contains(data.owner));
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

}  // namespace rocwheel::split
