#include "preparation.hpp"

#include "rocwheel/io/hash.hpp"
#include "split/add_on_files.hpp"
#include "split/device_files.hpp"

namespace rocwheel::split {
namespace {

/// Files with no edges between them, which is all that preparing needs.
class FileList {
 public:
  scan::NodeId add(const scan::Node& node) {
    // Only on the host does one path mean one file for every input.
    const bool is_shared = node.location.space == scan::Space::host;
    if (is_shared && on_host_.contains(node.location.path)) return on_host_.at(node.location.path);
    const scan::NodeId id = graph_.nodes.size();
    graph_.nodes.push_back({.location = node.location, .binary = node.binary, .shipped = true});
    if (is_shared) on_host_[node.location.path] = id;
    return id;
  }

  [[nodiscard]] const scan::Graph& graph() const { return graph_; }

 private:
  scan::Graph graph_;
  std::map<std::string, scan::NodeId> on_host_;
};

/// The main wheel links one name, whichever device wheel is installed, and no other GPU of the set may change
/// it. Another runtime wheel's copy may be pruned in another way, and must not be taken for this one.
void name_alike(const Layout& layout, const std::set<scan::NodeId>& named, unsigned jobs,
                PreparedByDevice& files) {
  for (auto& [id, file] : files[0]) {
    for (const plan::Prepared& device : files) {
      if (file.obstacle.empty()) file.obstacle = device.at(id).obstacle;
    }
    if (layout.devices.empty() || file.host_code.empty() || !named.contains(id)) continue;
    std::string seed = layout.runtime.project;
    for (const io::SourcePtr& code : file.host_code) seed += io::fingerprint(*code, jobs);
    for (plan::Prepared& device : files) device.at(id).shared_seed = io::hex(io::sha256(seed));
  }
}

}  // namespace

std::vector<PreparedByDevice> prepare_all(const std::vector<const scan::Graph*>& graphs, const Layout& layout,
                                          const bundle::Preparation& settings, bool has_add_ons) {
  const auto is_for_all = [&](const scan::Node& node) {
    if (!has_add_ons) return !goes_with_libraries(node);
    return is_own_program(node);
  };
  FileList common, apart;
  std::vector<std::map<scan::NodeId, scan::NodeId>> listed_as(graphs.size());
  for (std::size_t i = 0; i < graphs.size(); ++i) {
    for (scan::NodeId id = 0; id < graphs[i]->nodes.size(); ++id) {
      const scan::Node& node = graphs[i]->nodes[id];
      if (node.shipped) listed_as[i][id] = (is_for_all(node) ? common : apart).add(node);
    }
  }
  std::vector<gpu::Choices> choices;
  for (const WheelFolder& folder : layout.devices) choices.push_back(folder.device.gpus);
  if (choices.empty()) choices.emplace_back();
  PreparedByDevice apart_files = bundle::prepare_each(apart.graph(), settings, choices);
  plan::Prepared common_files = bundle::prepare(common.graph(), settings);
  std::vector<PreparedByDevice> results(graphs.size(), PreparedByDevice(choices.size()));
  for (std::size_t i = 0; i < graphs.size(); ++i) {
    const std::set<scan::NodeId> named = plan::list_named_by_content(*graphs[i]);
    for (const auto& [id, listed] : listed_as[i]) {
      for (std::size_t device = 0; device < choices.size(); ++device) {
        plan::PreparedFile& file =
            (is_for_all(graphs[i]->nodes[id]) ? common_files : apart_files[device]).at(listed);
        if (named.contains(id) && file.fingerprint.empty())
          file.name_seed = file.fingerprint = io::fingerprint(*file.content, settings.jobs);
        results[i][device][id] = file;
        // Its data differs between the device wheels, and its name must not.
        if (!graphs[i]->nodes[id].data.empty()) results[i][device][id].data_seed = layout.runtime.project;
      }
    }
    name_alike(layout, named, settings.jobs, results[i]);
  }
  return results;
}

}  // namespace rocwheel::split
