
#include "io/hash.hpp"
#include "sets/place/set_wheel.hpp"

namespace rocwheel::sets {
namespace {

class Pool {
 public:
  /// `plan` has the input's files for this folder.
  void add(const PreparedInput& input, const plan::Prepared& files, const plan::Plan& plan) {
    add_platform(input);
    std::vector<scan::NodeId> ids = add_nodes(input, files);
    const std::vector<scan::NodeId> fresh = ids;
    for (const plan::Binary& binary : plan.binaries)
      ids[binary.node] = add_binary(input, binary, ids[binary.node]);
    for (const scan::NodeId id : fresh) {
      for (scan::Edge& edge : shared_.graph.nodes[id].edges) {
        if (edge.target) edge.target = ids[*edge.target];
      }
    }
    for (plan::Forwarder forwarder : plan.forwarders) {
      forwarder.node = ids[forwarder.node];
      const plan::Forwarder& known = forwarders_.try_emplace(forwarder.path, forwarder).first->second;
      if (known.target != forwarder.target) refuse_clash(input, forwarder.path);
    }
    for (const plan::GeneratedFile& file : plan.generated) generated_.try_emplace(file.path, file);
    for (plan::Data data : plan.data) {
      if (data.owner) data.owner = ids[*data.owner];
      const plan::Data& known = data_.try_emplace(data.path, data).first->second;
      if (!is_same(*known.file->content, *data.file->content)) refuse_clash(input, data.path);
    }
  }

  SharedFiles finish() {
    shared_.plan.binaries = values_of(binaries_);
    shared_.plan.forwarders = values_of(forwarders_);
    shared_.plan.generated = values_of(generated_);
    shared_.plan.data = values_of(data_);
    return std::move(shared_);
  }

 private:
  [[noreturn]] static void refuse_clash(const PreparedInput& input, const std::string& path) {
    refuse(
        "{}: it needs another {} than an earlier input does, so they cannot share one runtime wheel. Build "
        "them against one ROCm, or repair them apart",
        input.artifact.path, io::file_name(path));
  }

  void add_platform(const PreparedInput& input) {
    scan::Graph& graph = shared_.graph;
    if (graph.nodes.empty()) {
      graph.format = input.graph.format;
      graph.architecture = input.graph.architecture;
      graph.libc = input.graph.libc;
    }
    const io::Version& release = input.graph.release;
    if (graph.release.empty()) graph.release = release;
    if (release.empty() || release == graph.release) return;
    refuse(
        "{}: it is for ROCm {} and an earlier input for {}, so they cannot share one runtime wheel. Repair "
        "them apart",
        input.artifact.path, io::format_version(release), io::format_version(graph.release));
  }

  static bool is_same(const io::Source& one, const io::Source& other) {
    return one.name() == other.name() || io::fingerprint(one, 1) == io::fingerprint(other, 1);
  }

  /// Returns each node's id in the pool.
  std::vector<scan::NodeId> add_nodes(const PreparedInput& input, const plan::Prepared& files) {
    std::vector<scan::NodeId> ids;
    for (const scan::Node& node : input.graph.nodes) {
      ids.push_back(shared_.graph.nodes.size());
      shared_.graph.nodes.emplace_back(node).id = ids.back();
      if (!node.is_vendored()) continue;
      shared_.provenances[ids[node.id]] = input.provenances.at(node.id);
      shared_.files[ids[node.id]] = files.at(node.id);
    }
    return ids;
  }

  /// Returns the node that stands for it, which is an earlier input's if that has the same file.
  scan::NodeId add_binary(const PreparedInput& input, plan::Binary binary, scan::NodeId id) {
    binary.node = id;
    plan::Binary& known = binaries_.try_emplace(binary.path, binary).first->second;
    if (known.change != binary.change ||
        shared_.files.at(known.node).fingerprint != shared_.files.at(id).fingerprint)
      refuse_clash(input, binary.path);
    for (const std::string& copy : binary.copies) add_once(known.copies, copy);
    return known.node;
  }

  SharedFiles shared_;
  std::map<std::string, plan::Binary> binaries_;
  std::map<std::string, plan::Forwarder> forwarders_;
  std::map<std::string, plan::GeneratedFile> generated_;
  std::map<std::string, plan::Data> data_;
};

}  // namespace

SharedFiles pool_files(const PreparedSet& set, const WheelFolder& folder, std::size_t device,
                       const std::vector<plan::Placement>& placements) {
  Pool pool;
  // What is recorded of a file comes from the first input that has it, whatever order they were named in.
  std::vector<std::size_t> order = list_indices(set.inputs.size());
  std::ranges::stable_sort(order, {},
                           [&](std::size_t i) { return io::file_name(set.inputs[i].artifact.path); });
  for (const std::size_t i : order) {
    const PreparedInput& input = set.inputs[i];
    if (!input.graph.vendors_anything()) continue;
    const plan::Plan install = plan::plan_output(input.planning(device), placements[i]);
    pool.add(input, input.files[device],
             plan::select_paths(install, [&](const std::string& path) { return folder.holds(path); }));
  }
  return pool.finish();
}

}  // namespace rocwheel::sets
