#include "stock.hpp"

#include "rocwheel/io/hash.hpp"
#include "rocwheel/io/path.hpp"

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

class Pool {
 public:
  Pool(const Layout& layout, const Share& first) : layout_(layout) {
    stock_.graph = {.format = first.graph.format,
                    .architecture = first.graph.architecture,
                    .libc = first.graph.libc,
                    .release = first.graph.release};
    stock_.files.resize(first.files.size());
  }

  void add(const Share& share) {
    add_release(share);
    const plan::Plan plan =
        keep_paths(share.plan, [&](const std::string& path) { return layout_.holds(path); });
    std::vector<scan::NodeId> ids = add_nodes(share);
    const std::vector<scan::NodeId> fresh = ids;
    for (const plan::Binary& binary : plan.binaries)
      ids[binary.node] = add_binary(share, binary, ids[binary.node]);
    for (const scan::NodeId id : fresh) {
      for (scan::Edge& edge : stock_.graph.nodes[id].edges) {
        if (edge.target) edge.target = ids[*edge.target];
      }
    }
    for (plan::Forwarder forwarder : plan.forwarders) {
      forwarder.node = ids[forwarder.node];
      const plan::Forwarder& known = forwarders_.try_emplace(forwarder.path, forwarder).first->second;
      if (known.target != forwarder.target) refuse_clash(share, forwarder.path);
    }
    for (plan::Data data : plan.data) {
      data.owner = ids[data.owner];
      const plan::Data& known = data_.try_emplace(data.path, data).first->second;
      if (!is_same(*known.file->content, *data.file->content)) refuse_clash(share, data.path);
    }
  }

  Stock finish() {
    for (auto& [path, binary] : binaries_) stock_.plan.binaries.push_back(std::move(binary));
    for (auto& [path, forwarder] : forwarders_) stock_.plan.forwarders.push_back(std::move(forwarder));
    for (auto& [path, data] : data_) stock_.plan.data.push_back(std::move(data));
    return std::move(stock_);
  }

 private:
  [[noreturn]] static void refuse_clash(const Share& share, const std::string& path) {
    refuse(
        "{}: it needs another {} than an earlier input does, so they cannot share one runtime wheel. Build "
        "them against one ROCm, or repair them apart",
        share.input, io::file_name(path));
  }

  void add_release(const Share& share) {
    io::Version& known = stock_.graph.release;
    const io::Version& release = share.graph.release;
    if (known.empty()) known = release;
    if (release.empty() || release == known) return;
    refuse(
        "{}: it is for ROCm {} and an earlier input for {}, so they cannot share one runtime wheel. Repair "
        "them apart",
        share.input, io::format_version(release), io::format_version(known));
  }

  static bool is_same(const io::Source& one, const io::Source& other) {
    return one.name() == other.name() || io::fingerprint(one, 1) == io::fingerprint(other, 1);
  }

  /// Returns each node's id in the stock.
  std::vector<scan::NodeId> add_nodes(const Share& share) {
    std::vector<scan::NodeId> ids;
    for (scan::NodeId id = 0; id < share.graph.nodes.size(); ++id) {
      ids.push_back(stock_.graph.nodes.size());
      stock_.graph.nodes.push_back(share.graph.nodes[id]);
      if (!share.graph.nodes[id].is_vendored()) continue;
      scan::Provenance& provenance = stock_.provenances[ids[id]] = share.provenances.at(id);
      // The jobs of a build matrix may each have the same ROCm in a place of their own.
      provenance.origin = io::file_name(provenance.origin);
      for (std::size_t device = 0; device < share.files.size(); ++device)
        stock_.files[device][ids[id]] = share.files[device].at(id);
    }
    return ids;
  }

  /// Returns the node that stands for it, which is an earlier input's if that has the same file.
  scan::NodeId add_binary(const Share& share, plan::Binary binary, scan::NodeId id) {
    binary.node = id;
    plan::Binary& known = binaries_.try_emplace(binary.path, binary).first->second;
    const auto agrees = [&](const plan::Prepared& files) {
      return files.at(known.node).fingerprint == files.at(id).fingerprint;
    };
    if (known.change != binary.change || !std::ranges::all_of(stock_.files, agrees))
      refuse_clash(share, binary.path);
    for (const std::string& copy : binary.copies) add_once(known.copies, copy);
    return known.node;
  }

  const Layout& layout_;
  Stock stock_;
  std::map<std::string, plan::Binary> binaries_;
  std::map<std::string, plan::Forwarder> forwarders_;
  std::map<std::string, plan::Data> data_;
};

}  // namespace

std::vector<PreparedByDevice> prepare_all(const std::vector<const scan::Graph*>& graphs, const Layout& layout,
                                          const bundle::Preparation& settings) {
  FileList own, vendored;
  std::vector<std::map<scan::NodeId, scan::NodeId>> listed_as(graphs.size());
  for (std::size_t i = 0; i < graphs.size(); ++i) {
    for (scan::NodeId id = 0; id < graphs[i]->nodes.size(); ++id) {
      const scan::Node& node = graphs[i]->nodes[id];
      if (node.shipped) listed_as[i][id] = (node.is_own() ? own : vendored).add(node);
    }
  }
  std::vector<gpu::Choices> choices;
  for (const Home& home : layout.devices) choices.push_back(home.device.gpus);
  if (choices.empty()) choices.emplace_back();
  const PreparedByDevice vendored_files = bundle::prepare_each(vendored.graph(), settings, choices);
  plan::Prepared own_files = bundle::prepare(own.graph(), settings);

  std::vector<PreparedByDevice> results(graphs.size(), PreparedByDevice(choices.size()));
  for (std::size_t i = 0; i < graphs.size(); ++i) {
    for (const scan::NodeId id : plan::list_named_by_content(*graphs[i])) {
      if (!graphs[i]->nodes[id].is_own()) continue;
      plan::PreparedFile& file = own_files.at(listed_as[i].at(id));
      file.name_seed = file.fingerprint = io::fingerprint(*file.content, settings.jobs);
    }
    for (const auto& [id, listed] : listed_as[i]) {
      for (std::size_t device = 0; device < choices.size(); ++device)
        results[i][device][id] =
            (graphs[i]->nodes[id].is_own() ? own_files : vendored_files[device]).at(listed);
    }
  }
  return results;
}

Stock pool(const Layout& layout, const std::vector<Share>& shares) {
  Pool pool(layout, shares[0]);
  for (const Share& share : shares) pool.add(share);
  return pool.finish();
}

}  // namespace rocwheel::split
