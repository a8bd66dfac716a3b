#include "audit/estimates.hpp"

#include <atomic>

#include "audit/findings.hpp"
#include "audit/targets.hpp"
#include "formats/archive/writer.hpp"
#include "formats/elf/file.hpp"
#include "io/bytes.hpp"
#include "policy/flags.hpp"

namespace rocwheel::audit {

namespace {

std::string name_pruned(const std::string& name, const gpu::Choices& gpus) {
  return name + "\n" + io::join(gpu::names_of(gpus), ",");
}

bool is_forbidden(const scan::Edge& edge) { return edge.decision.action == policy::Action::forbidden; }

}  // namespace

void Estimator::learn(const DeflatedSizes& sizes, const gpu::Choices& gpus, bool are_stripped) {
  // Later estimates are for no more GPUs than these, so a file that they leave whole was whole here too.
  for (const auto& [name, size] : sizes)
    known_[name] = known_[name_pruned(name, gpus)] = {size, are_stripped};
}

std::uint64_t Estimator::Prunable::estimate(const gpu::Choices& gpus) {
  const std::scoped_lock lock(mutex);
  const scan::DeviceCode& device = binary->device;
  // The rest of the file is measured apart: as a difference of two samples, it would drown in their error.
  const auto deflated = [](const io::SourcePtr& part) { return archive::estimate_deflated_size(*part); };
  if (!host_code) host_code = total_of(binary->around_device_code(), deflated);
  if (gpu::needs_repacking(device.listing, gpus)) {
    if (bundles.empty()) bundles = gpu::sample_bundles(device.section, device.listing);
    return *host_code + gpu::estimate_repacked(bundles, gpus);
  }
  const gpu::Pruned pruned = gpu::prune(device.section, device.listing, gpus, gpu::Packing::compact,
                                        {std::vector<io::SourcePtr>(device.listing.bundles.size())});
  return *host_code + deflated(pruned.content ? pruned.content : device.section);
}

Estimator::Sample Estimator::sample(const File& file, const gpu::Choices& gpus) const {
  if (const auto known = known_.find(key_of(file, gpus)); known != known_.end()) return known->second;
  if (!is_packed_) return {file.content->size()};
  return {file.to_prune != nullptr ? file.to_prune->estimate(gpus)
                                   : archive::estimate_deflated_size(*file.content)};
}

std::string Estimator::key_of(const File& file, const gpu::Choices& gpus) {
  return file.to_prune != nullptr ? name_pruned(file.content->name(), gpus) : file.content->name();
}

Estimator::Size Estimator::estimate(const scan::Graph& graph, const gpu::Choices& gpus, bool strips,
                                    const std::map<scan::NodeId, io::SourcePtr>& changed) {
  std::vector<File> files;
  Size size{.total = artifact_.size()};
  for (const scan::Node& node : graph.nodes) {
    if (!node.shipped || !gpu::is_wanted(gpu::targets_in_path(node.companion_path), gpus)) continue;
    const bool is_pruned = gpu::drops_any(node.binary->device.listing, gpus);
    const std::uint64_t strippable = strips ? estimate_strippable(*node.binary) : 0;
    // A file that is edited is deflated anew, however well it was before.
    if (node.is_own() && !is_pruned && strippable == 0 && !graph.links_vendored(node)) continue;
    Prunable& prunable = prunable_.try_emplace(node.binary.get(), node.binary).first->second;
    files.push_back(changed.contains(node.id)
                        ? File{changed.at(node.id)}
                        : File{node.binary->source, is_pruned ? &prunable : nullptr, strippable});
    if (node.is_own()) {
      const io::SourcePtr& stored = artifact_.find(node.member)->deflated;
      size.total -= std::min(size.total, stored ? stored->size() : sample({node.binary->source}, gpus).size);
      continue;
    }
    for (const scan::DataSet& set : node.data) {
      for (const scan::DataFile& file : set.files) {
        if (gpu::is_wanted(file.targets, gpus)) files.push_back({file.content});
      }
    }
  }
  std::vector<Sample> samples(files.size());
  io::parallel_for(files.size(), jobs_, [&](std::size_t i) { samples[i] = sample(files[i], gpus); });
  for (std::size_t i = 0; i < files.size(); ++i) {
    const auto [whole, is_stripped] = known_[key_of(files[i], gpus)] = samples[i];
    const std::uint64_t left = is_stripped ? whole : whole - std::min(whole, files[i].strippable);
    size.total += left;
    size.largest_file = std::max(size.largest_file, left);
  }
  return size;
}

std::uint64_t Estimator::estimate_strippable(const scan::Binary& binary) const {
  if (binary.format != scan::Format::elf) return 0;
  std::uint64_t size = 0;
  const elf::File file(binary.source);
  for (const elf::Section& section : file.sections()) {
    if (!io::matches_any({".symtab", ".strtab", ".debug_*"}, section.name) ||
        !io::fits(section.offset, section.size, binary.source->size()))
      continue;
    size += is_packed_
                ? archive::estimate_deflated_size(*io::slice(binary.source, {section.offset, section.size}))
                : section.size;
  }
  return size;
}

Estimates estimate_sizes(const archive::Artifact& artifact, scan::Scanner& scanner,
                         const policy::Policy& chosen, const api::Inputs& inputs, const gpu::GpuList& list) {
  Estimator estimator(artifact, inputs.search.jobs);
  const scan::Graph first = scanner.scan(chosen);
  const gpu::Choices gpus = resolve_gpus(list, first).choices();
  const auto estimate = [&](const scan::Graph& graph) {
    return scan::has_all_to_vendor(graph) ? std::optional(estimator.estimate(graph, gpus).total)
                                          : std::nullopt;
  };
  Estimates estimates = {{chosen.name, estimate(first)}};
  for (const std::string& name : policy::builtin_names()) {
    if (name == chosen.name) continue;
    const policy::Policy policy = policy::load(name, inputs.policy);
    const scan::Graph graph = scanner.scan(policy);
    if (!graph.has_shipped_edge(is_forbidden)) estimates.emplace_back(name, estimate(graph));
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

}  // namespace rocwheel::audit
