#include "audit/targets.hpp"

#include <set>

namespace rocwheel::audit {
namespace {

Coverage cover_binary(const scan::Node& node) {
  Coverage part{.name = node.label(), .own = node.is_own(), .owner = node.label(), .back_end = node.back_end};
  part.binding = !is_one_per_gpu(node) && !node.dispensable;
  for (const gpu::Bundle& bundle : node.binary->device.listing.bundles) {
    ++part.bundles;
    part.compressed = part.compressed || bundle.compression_version != 0;
    for (const gpu::Entry& entry : bundle.entries) {
      if (entry.target && entry.range.size != 0) part.bytes[*entry.target] += bundle.stored_size(entry);
    }
  }
  return part;
}

void add_file(const gpu::Targets& targets, std::uint64_t size, Coverage& part) {
  for (const gpu::Target& target : targets) part.bytes[target] += size / targets.size();
}

std::optional<gpu::Targets> served_by_all(const std::vector<Coverage>& parts) {
  std::vector<gpu::Targets> demands;
  gpu::Targets candidates;
  for (const Coverage& part : parts) {
    if (!part.binding) continue;
    for (const gpu::Target& target : demands.emplace_back(part.targets())) {
      if (target.processor != gpu::kSpirv) append(candidates, gpu::gpus_of(target));
    }
  }
  if (candidates.empty()) return std::nullopt;
  std::erase_if(candidates,
                [](const gpu::Target& gpu) { return gpu.is_generic(); });  // It stands for no GPU.
  const auto runs = [&](const gpu::Target& gpu) {
    return std::ranges::all_of(demands, [&](const gpu::Targets& code) { return gpu::any_serves(code, gpu); });
  };
  // Try each setting of the two features, and name a feature only where it makes a difference.
  gpu::Targets common;
  for (const gpu::Target& candidate : gpu::in_order(candidates)) {
    const auto with = [&](char sramecc, char xnack) {
      return gpu::Target{candidate.processor, sramecc, xnack};
    };
    for (const char sramecc : {'+', '-'}) {
      for (const char xnack : {'+', '-'}) {
        if (!runs(with(sramecc, xnack))) continue;
        const bool any_xnack = runs(with(sramecc, '+')) && runs(with(sramecc, '-'));
        const bool any_sramecc = runs(with('+', xnack)) && runs(with('-', xnack));
        const bool any =
            runs(with('+', '+')) && runs(with('+', '-')) && runs(with('-', '+')) && runs(with('-', '-'));
        common.push_back(with(any || (any_sramecc && !any_xnack) ? '\0' : sramecc, any_xnack ? '\0' : xnack));
      }
    }
  }
  return gpu::in_order(common);
}

}  // namespace

gpu::Targets Coverage::targets() const { return gpu::in_order(keys_of(bytes)); }

std::vector<Coverage> list_coverage(const scan::Graph& graph) {
  std::vector<Coverage> parts;
  for (const scan::Node& node : graph.nodes) {
    if (!node.shipped) continue;
    parts.push_back(cover_binary(node));
    parts.push_back(cover_embedded_code(node));
    for (const scan::DataSet& set : node.data) {
      Coverage& part =
          parts.emplace_back(Coverage{.name = fmt::format("{} of {}", set.name, io::file_name(node.label())),
                                      .own = node.is_own(),
                                      .binding = !set.fallback && !node.dispensable,
                                      .form = Coverage::Form::data,
                                      .owner = io::file_name(node.label()),
                                      .dispensable = node.dispensable,
                                      .back_end = node.back_end,
                                      .is_from_pip = node.is_from_pip()});
      for (const scan::DataFile& file : set.files) add_file(file.targets, file.content->size(), part);
    }
  }
  append(parts, cover_kernel_files(graph));
  std::erase_if(parts, [](const Coverage& part) { return part.bytes.empty(); });
  return parts;
}

bool does_without(const scan::Node& library, const gpu::Target& gpu) {
  if (!library.dispensable) return false;
  const auto lacks = [&](const gpu::Targets& code) {
    return !gpu::any_serves(code, gpu::as_usually_set(gpu));
  };
  const gpu::Targets in_binary = library.binary->device.listing.targets();
  return (!in_binary.empty() && lacks(in_binary)) ||
         std::ranges::any_of(library.data, [&](const scan::DataSet& set) {
           const auto serves = [&](const scan::DataFile& file) { return !lacks(file.targets); };
           return set.required && !set.is_headers && std::ranges::none_of(set.files, serves);
         });
}

std::optional<gpu::Targets> common_gpus_with(std::vector<Coverage> parts, std::size_t back_end) {
  std::erase_if(parts, [&](const Coverage& part) { return part.back_end && part.back_end != back_end; });
  return served_by_all(parts);
}

std::optional<gpu::Targets> common_gpus(const std::vector<Coverage>& parts) {
  std::set<std::size_t> back_ends;
  for (const Coverage& part : parts) {
    if (part.back_end) back_ends.insert(*part.back_end);
  }
  if (back_ends.empty()) return served_by_all(parts);
  gpu::Targets any;
  for (const std::size_t back_end : back_ends) {
    const std::optional<gpu::Targets> served = common_gpus_with(parts, back_end);
    if (!served) return std::nullopt;
    append(any, *served);
  }
  return gpu::in_order(any);
}

gpu::Targets list_targets(const scan::Node& node) {
  gpu::Targets targets = node.binary->device.listing.targets();
  if (node.binary->device.kpack.empty()) return targets;
  for (const scan::DataFile& archive : node.data_files()) append(targets, archive.targets);
  return targets;
}

gpu::Targets list_own_targets(const scan::Graph& graph) {
  gpu::Targets own;
  for (const scan::Node& node : graph.nodes) {
    if (node.is_own()) append(own, list_targets(node));
  }
  return own;
}

gpu::GpuList resolve_gpus(const gpu::GpuList& list, const scan::Graph& graph) {
  if (!list.is_automatic) return list;
  gpu::Targets own = list_own_targets(graph);
  if (own.empty()) {
    const std::optional<gpu::Targets> common = common_gpus(list_coverage(graph));
    if (common && common->empty())
      refuse(
          "--gfx auto: the artifact's libraries have no GPU in common. rocwheel audit lists those of each");
    own = common.value_or(gpu::Targets{});
  }
  gpu::Choices choices;
  for (const gpu::Target& target : gpu::in_order(own)) {
    if (target.processor == gpu::kSpirv)
      refuse("--gfx auto: the artifact holds SPIR-V, which runs on any GPU. Name the targets instead");
    choices.push_back({target.id(), gpu::gpus_of(target)});
  }
  return gpu::list_apart(choices);
}

gpu::Targets list_served(const gpu::Choice& choice, const gpu::Targets& common) {
  gpu::Targets served;
  for (const gpu::Target& gpu : choice.gpus) {
    for (const gpu::Target& code : common) {
      if (!gpu::serves(code, gpu)) continue;
      add_once(served, gpu::Target{gpu.processor, gpu.sramecc != 0 ? gpu.sramecc : code.sramecc,
                                   gpu.xnack != 0 ? gpu.xnack : code.xnack});
    }
  }
  return served;
}

}  // namespace rocwheel::audit
