#include "estimates.hpp"

#include <atomic>

#include "audit/viewpoint.hpp"
#include "bundle/prepare.hpp"
#include "rocwheel/gpu/prune.hpp"
#include "rocwheel/io/parallel.hpp"

namespace rocwheel::pipeline {

namespace {

/// The share of a binary's compressed bundles that pruning leaves. Code for several GPUs compresses together
/// far better than one GPU's share of it, so a sample of the bundles is really pruned.
double sample_kept_share(const scan::DeviceCode& device, const gpu::Choices& gpus, std::uint64_t total) {
  constexpr std::uint64_t kSamples = 16;
  // The points are evenly spaced over the bytes, so each bundle counts by its size.
  gpu::Listing sample;
  std::vector<std::uint64_t> points;
  std::uint64_t passed = 0;
  const auto points_before = [&](std::uint64_t offset) {
    return (2 * kSamples * offset + total) / (2 * total);
  };
  for (const gpu::Bundle& bundle : device.listing.bundles) {
    if (bundle.compression_version == 0) continue;
    const std::uint64_t hits = points_before(passed + bundle.range.size) - points_before(passed);
    passed += bundle.range.size;
    if (hits == 0) continue;
    sample.bundles.push_back(bundle);
    points.push_back(hits);
  }
  io::Spool spool;
  const gpu::Repacked repacked = gpu::repack({{device.section, &sample, gpus}}, spool, 1)[0];
  double sum = 0;
  for (std::size_t i = 0; i < points.size(); ++i) {
    const auto before = static_cast<double>(sample.bundles[i].range.size);
    const double after = repacked.bundles[i] ? static_cast<double>(repacked.bundles[i]->size()) : before;
    sum += static_cast<double>(points[i]) * after / before;
  }
  return sum / kSamples;
}

/// Of a binary in a wheel, once it is pruned.
std::uint64_t estimate_pruned(const scan::Binary& binary, const gpu::Choices& gpus) {
  const scan::DeviceCode& device = binary.device;
  if (gpus.empty() || !gpu::needs_repacking(device.listing, gpus)) {
    io::Spool spool;
    return archive::estimate_deflated_size(*bundle::prepare_file(binary, {.gpus = gpus}, spool).content);
  }
  std::uint64_t compressed = 0;
  for (const gpu::Bundle& bundle : device.listing.bundles)
    compressed += bundle.compression_version == 0 ? 0 : bundle.range.size;
  // The rest of the file is measured apart: as a difference of two samples, it would drown in their error.
  const std::uint64_t end = device.offset + device.section->size();
  const std::uint64_t rest =
      archive::estimate_deflated_size(*io::slice(binary.source, {0, device.offset})) +
      archive::estimate_deflated_size(*io::slice(binary.source, {end, binary.source->size() - end}));
  return rest + static_cast<std::uint64_t>(static_cast<double>(compressed) *
                                           sample_kept_share(device, gpus, compressed));
}

/// Each file is sampled once, however many policies ship it.
class Estimator {
 public:
  Estimator(const archive::Artifact& artifact, unsigned jobs) : artifact_(artifact), jobs_(jobs) {}

  std::optional<std::uint64_t> estimate(const scan::Graph& graph, const gpu::Choices& gpus) {
    if (!has_all_to_vendor(graph)) return std::nullopt;
    std::vector<File> files;
    std::uint64_t total = artifact_.stored_size;
    for (const scan::Node& node : graph.nodes) {
      if (node.is_vendored()) list_vendored(node, gpus, files);
      if (!node.is_own() || gpus.empty() || !gpu::drops_any(node.binary->device.listing, gpus)) continue;
      const io::SourcePtr& stored = artifact_.find(node.member)->deflated;
      total -= stored ? stored->size() : node.binary->source->size();
      files.push_back({node.binary->source, node.binary.get()});
    }
    std::vector<std::uint64_t> sizes(files.size());
    io::parallel_for(files.size(), jobs_, [&](std::size_t i) { sizes[i] = size_of(files[i], gpus); });
    for (std::size_t i = 0; i < files.size(); ++i) total += known_[files[i].content->name()] = sizes[i];
    return total;
  }

 private:
  struct File {
    io::SourcePtr content;
    const scan::Binary* binary = nullptr;  ///< Null for data.
  };

  static void list_vendored(const scan::Node& node, const gpu::Choices& gpus, std::vector<File>& files) {
    if (!plan::is_wanted(gpu::targets_in_path(node.companion_path), gpus)) return;
    files.push_back({node.binary->source, node.binary.get()});
    for (const scan::DataSet& set : node.data) {
      for (const scan::DataFile& file : set.files) {
        if (plan::is_wanted(file.targets, gpus)) files.push_back({file.content});
      }
    }
  }

  [[nodiscard]] std::uint64_t size_of(const File& file, const gpu::Choices& gpus) const {
    if (const auto known = known_.find(file.content->name()); known != known_.end()) return known->second;
    return file.binary != nullptr ? estimate_pruned(*file.binary, gpus)
                                  : archive::estimate_deflated_size(*file.content);
  }

  const archive::Artifact& artifact_;
  unsigned jobs_;
  std::map<std::string, std::uint64_t> known_;
};

bool has_forbidden_need(const scan::Graph& graph) {
  bool found = false;
  graph.for_each_shipped_edge([&](const scan::Node&, const scan::Edge& edge) {
    found = found || edge.decision.action == policy::Action::forbidden;
  });
  return found;
}

}  // namespace

bool has_all_to_vendor(const scan::Graph& graph) {
  bool complete = true;
  graph.for_each_shipped_edge([&](const scan::Node&, const scan::Edge& edge) {
    complete = complete && (edge.target || !edge.required || edge.decision.action != policy::Action::vendor);
  });
  return complete;
}

Estimates estimate_sizes(const archive::Artifact& artifact, scan::Scanner& scanner,
                         const policy::Policy& chosen, const api::Inputs& inputs, const gpu::GpuList& list) {
  Estimator estimator(artifact, inputs.search.jobs);
  const scan::Graph first = scanner.scan(chosen);
  const gpu::Choices gpus = audit::resolve_gpus(list, first).choices();
  Estimates estimates = {{chosen.name, estimator.estimate(first, gpus)}};
  for (const std::string& name : policy::builtin_names()) {
    if (name == chosen.name) continue;
    const policy::Policy policy = load_policy(name, inputs.policy);
    const scan::Graph graph = scanner.scan(policy);
    if (!has_forbidden_need(graph)) estimates.emplace_back(name, estimator.estimate(graph, gpus));
  }
  return estimates;
}

std::uint64_t estimate_size(const std::vector<archive::Member>& members, bool is_packed, unsigned jobs) {
  constexpr std::uint64_t kRecords =
      130;  // A member's two zip headers and its row of RECORD, without its name.
  std::atomic<std::uint64_t> total = 0;
  io::parallel_for(members.size(), jobs, [&](std::size_t i) {
    const archive::Member& member = members[i];
    if (!is_packed) {
      total += member.content->size();
      return;
    }
    total += kRecords + 2 * member.path.size();
    total += member.deflated ? member.deflated->size() : archive::estimate_deflated_size(*member.content);
  });
  return total;
}

}  // namespace rocwheel::pipeline
