#include "repair/device_code.hpp"

#include "formats/gpu/slim.hpp"
#include "formats/pe/editor.hpp"
#include "io/hash.hpp"

namespace rocwheel::repair {
namespace {

/// Nothing if it is only to be pruned.
std::optional<gpu::Slimming> slimming_of(const HostReady& file) {
  const scan::DeviceCode& device = file.binary.device;
  if (!file.is_stripped || !device.section || !device.listing.obstacle.empty()) return std::nullopt;
  return gpu::Slimming{device.section, &device.listing,
                       file.cut != nullptr ? file.cut->dead_bundles : std::set<std::uint64_t>{}};
}

/// The work that the cache could not answer for.
class Repacker {
 public:
  Repacker(const Preparation& settings, const std::vector<gpu::Choices>& choices)
      : settings_(settings), choices_(choices) {}

  void add(const HostReady& file, std::vector<gpu::Repacked>& results) {
    const scan::DeviceCode& device = file.binary.device;
    std::optional<gpu::Slimming> slimming = slimming_of(file);
    // Plain bundles are only spliced, and the cache does not hold what was stripped.
    const bool is_cached = settings_.cache != nullptr && (!slimming || settings_.debug == nullptr) &&
                           std::ranges::any_of(device.listing.bundles, &gpu::Bundle::compression_version);
    std::string fingerprint;
    std::vector<Miss> misses;
    for (std::size_t i = 0; i < choices_.size(); ++i) {
      const gpu::Choices& gpus = choices_[i];
      if (!slimming && !gpu::needs_repacking(device.listing, gpus)) continue;
      Miss miss{&results[i]};
      if (is_cached) {
        if (fingerprint.empty()) fingerprint = io::fingerprint(*device.section, settings_.jobs);
        miss.key =
            io::hex(io::sha256(fingerprint + (slimming ? gpu::describe_slimming(*slimming, gpus)
                                                       : gpu::describe_repacking(device.listing, gpus))));
        if (const auto hit = settings_.cache->find(miss.key, settings_.jobs)) {
          results[i] = gpu::Repacked::load(hit->deflated, device.listing);
          continue;
        }
      }
      misses.push_back(miss);
      if (slimming) {
        slimming->choices.push_back(gpus);
      } else {
        repackings_.push_back({device.section, &device.listing, gpus});
      }
    }
    append(slimming ? slimmed_ : repacked_, misses);
    if (!slimming || misses.empty()) return;
    if (DebugFiles* debug = settings_.debug) {
      slimming->keep_original = [debug, name = file.binary.source->name()](const io::SourcePtr& code) {
        debug->add(code, name);
      };
    }
    slimmings_.push_back(std::move(*slimming));
  }

  void run(io::Spool& spool) const {
    std::vector<gpu::Repacked> results = gpu::repack(repackings_, spool, settings_.jobs);
    for (const std::vector<gpu::Repacked>& each : gpu::slim(slimmings_, spool, settings_.jobs))
      append(results, each);
    std::vector<Miss> misses = repacked_;
    append(misses, slimmed_);
    io::parallel_for(misses.size(), settings_.jobs, [&](std::size_t i) {
      if (!misses[i].key.empty()) settings_.cache->keep(misses[i].key, *results[i].save());
      *misses[i].result = std::move(results[i]);
    });
  }

 private:
  struct Miss {
    gpu::Repacked* result;
    std::string key = {};
  };

  const Preparation& settings_;
  const std::vector<gpu::Choices>& choices_;
  std::vector<gpu::Repacking> repackings_;
  std::vector<gpu::Slimming> slimmings_;
  std::vector<Miss> repacked_, slimmed_;
};

elf::Shrunk shrink_elf(const io::SourcePtr& source, const gpu::Pruned& pruned) {
  if (!pruned.content) return {nullptr, pruned.obstacle};
  const elf::File file(source);
  elf::Shrink shrink{".hip_fatbin", pruned.content, pruned.moved, {}};
  if (const elf::Section* wrappers = file.find_section(".hipFatBinSegment")) {
    for (const std::uint64_t offset :
         gpu::list_wrappers(*io::slice(source, {wrappers->offset, wrappers->size}))) {
      shrink.pointers.push_back(wrappers->address + offset);
    }
  }
  return elf::shrink_section(file, shrink);
}

}  // namespace

std::vector<std::vector<gpu::Repacked>> repack_all(const std::vector<HostReady>& files,
                                                   const std::vector<gpu::Choices>& choices,
                                                   const Preparation& settings, io::Spool& spool) {
  std::vector<std::vector<gpu::Repacked>> results(files.size(), std::vector<gpu::Repacked>(choices.size()));
  Repacker repacker(settings, choices);
  for (std::size_t i = 0; i < files.size(); ++i) repacker.add(files[i], results[i]);
  repacker.run(spool);
  return results;
}

elf::Shrunk replace_device_code(const HostReady& file, const gpu::Choices& gpus,
                                const gpu::Repacked& repacked) {
  const scan::Binary& binary = file.binary;
  if (const std::optional<gpu::Slimming> slimming = slimming_of(file)) {
    const bool changes = !slimming->dead.empty() ||
                         std::ranges::count(repacked.bundles, nullptr) != std::ssize(repacked.bundles);
    return changes ? shrink_elf(binary.source, gpu::join_slimmed(*slimming, repacked)) : elf::Shrunk{};
  }
  if (!gpu::drops_any(binary.device.listing, gpus)) return {};
  const bool is_elf = binary.format == scan::Format::elf;
  const gpu::Pruned pruned = gpu::prune(binary.device.section, binary.device.listing, gpus,
                                        is_elf ? gpu::Packing::compact : gpu::Packing::in_place, repacked);
  if (is_elf) return shrink_elf(binary.source, pruned);
  if (!pruned.content) return {nullptr, pruned.obstacle};
  const pe::File dll(binary.source);
  return {pe::overwrite(dll, dll.find_section(".hip_fat").value_or(io::Range{}).offset, pruned.content), ""};
}

}  // namespace rocwheel::repair
