#include "shake/archives.hpp"

#include "formats/gpu/kpack.hpp"
#include "shake/libraries.hpp"

namespace rocwheel::shake {
namespace {

/// For the name in each shipped binary's marker, the units that it no longer registers.
using DeadUnits = std::map<std::string, std::set<std::uint64_t>>;

std::set<std::uint64_t> list_dead_units(const elf::File& file, const Cut& cut) {
  std::set<std::uint64_t> dead, live;
  const elf::Section* records = file.find_section(conventions().record_section);
  const std::uint64_t step = conventions().record_size;
  for (std::uint64_t at = 0; records != nullptr && at + step <= records->size; at += step) {
    const std::optional<std::uint64_t> unit =
        gpu::read_kpack_unit(file.source()->peek(records->offset + at, step));
    if (unit) (cut.dead_records.contains(records->address + at) ? dead : live).insert(*unit);
  }
  std::erase_if(dead, [&](std::uint64_t unit) { return live.contains(unit); });
  return dead;
}

/// Nothing if a binary does not say which entries are its own.
std::optional<DeadUnits> list_dead_units(const std::vector<scan::Graph>& graphs, const Cuts& cuts) {
  DeadUnits all;
  for (const scan::Graph& graph : graphs) {
    for (const scan::Node& node : graph.nodes) {
      if (!node.shipped || node.binary->device.kpack.empty()) continue;
      const elf::File file(node.binary->source);
      const elf::Section* marker = file.find_section(gpu::kKpackMarkerSection);
      if (marker == nullptr) return std::nullopt;
      const auto name = gpu::read_kpack_name(*io::slice(file.source(), {marker->offset, marker->size}));
      if (!name) return std::nullopt;
      const auto cut = cuts.find(node.binary.get());
      const auto dead = cut == cuts.end() ? std::set<std::uint64_t>() : list_dead_units(file, *cut->second);
      // Two binaries may have one name.
      std::erase_if(all.try_emplace(*name, dead).first->second,
                    [&](std::uint64_t unit) { return !dead.contains(unit); });
    }
  }
  return all;
}

}  // namespace

void trim_archives(std::vector<scan::Graph>& graphs, const Cuts& cuts) {
  const std::optional<DeadUnits> dead = list_dead_units(graphs, cuts);
  if (!dead) return;
  const auto is_registered = [&](const std::string& name, std::uint64_t unit) {
    return dead->contains(name) && !dead->at(name).contains(unit);
  };
  for (scan::Graph& graph : graphs) {
    for (scan::Node& node : graph.nodes) {
      if (!node.is_vendored() || node.binary->device.kpack.empty()) continue;
      for (scan::DataSet& set : node.data) {
        for (scan::DataFile& file : set.files) file.content = gpu::trim_kpack(file.content, is_registered);
      }
    }
  }
}

}  // namespace rocwheel::shake
