#include "shake/shake.hpp"

#include "formats/elf/symbols.hpp"
#include "formats/gpu/kpack.hpp"
#include "shake/libraries.hpp"

namespace rocwheel::shake {
namespace {

std::set<std::uint64_t> find_dead_bundles(const scan::Binary& binary,
                                          const std::vector<std::uint64_t>& addresses) {
  std::set<std::uint64_t> dead;
  const scan::DeviceCode& device = binary.device;
  if (addresses.empty() || !device.section || !device.listing.obstacle.empty()) return dead;
  const elf::File file(binary.source);
  std::set<std::uint64_t> offsets;
  for (const std::uint64_t address : addresses) offsets.insert(file.offset_of(address, 1) - device.offset);
  for (const gpu::Bundle& bundle : device.listing.bundles) {
    if (offsets.contains(bundle.range.offset)) dead.insert(bundle.range.offset);
  }
  return dead;
}

Strings list_lost_names(const scan::Binary& binary, const Outcome& outcome) {
  const elf::SymbolTable table{elf::File(binary.source)};
  Strings names;
  for (std::size_t index = 0; index < table.entries().size(); ++index) {
    const elf::SymbolTable::Entry& symbol = table.entries()[index];
    const bool is_lost =
        !outcome.is_live || std::ranges::binary_search(outcome.erasure.removed_exports, index);
    if (is_lost && symbol.defined && !symbol.name.starts_with('_')) names.emplace_back(symbol.name);
  }
  std::ranges::sort(names);
  return names;
}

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

/// Takes from the vendored kpack archives in `graphs` the entries that no shipped binary registers. Several
/// libraries share one, so it is trimmed for all at once.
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

class Shaker {
 public:
  explicit Shaker(const Request& request)
      : request_(request),
        libraries_(list_libraries(request)),
        analysis_(analyse(libraries_.problem, request)) {}

  Shaken finish() {
    Shaken shaken{.chains = std::move(analysis_.chains), .unmatched = list_unmatched()};
    for (std::size_t i = 0; i < request_.inputs.size(); ++i) {
      const scan::Graph& whole = request_.inputs[i].graph;
      scan::Graph graph = without_dead_libraries(whole, libraries_.of_node[i]);
      for (const scan::Node& node : whole.nodes) {
        if (!node.is_vendored()) continue;
        const std::shared_ptr<Cut> cut = cut_of(node, libraries_.of_node[i][node.id]);
        shaken.cuts[node.binary.get()] = cut;
        graph.nodes[node.id].lacks_exports = !cut->stays_whole && !cut->keeps_exports && cut->changes_it();
        for (scan::DataSet& set : graph.nodes[node.id].data)
          std::erase_if(set.files,
                        [&](const scan::DataFile& file) { return cut->dead_data.contains(file.path); });
      }
      shaken.graphs.push_back(std::move(graph));
    }
    trim_archives(shaken.graphs, shaken.cuts);
    return shaken;
  }

 private:
  [[nodiscard]] scan::Graph without_dead_libraries(scan::Graph graph,
                                                   const std::vector<std::size_t>& indices) const {
    for (scan::Node& node : graph.nodes) {
      std::vector<scan::Edge>& edges = node.edges;
      if (!node.shipped) continue;
      if (!analysis_.outcomes[indices[node.id]].opens)
        std::erase_if(edges, [](const scan::Edge& edge) { return edge.need.link == scan::Link::dlopen; });
      for (scan::Edge& edge : edges) {
        if (!graph.ships(edge) || analysis_.outcomes[indices[*edge.target]].is_live) continue;
        edge.decision.action = policy::Action::drop;
        edge.decision.rule = "nothing in it is reachable";
      }
    }
    return scan::select(std::move(graph));
  }

  /// Whether loading it no longer loads all that it did.
  bool loses_libraries(std::size_t index, std::set<std::size_t>& seen) const {
    if (!analysis_.outcomes[index].is_live) return true;
    return seen.insert(index).second &&
           std::ranges::any_of(libraries_.problem.libraries[index].needs,
                               [&](std::size_t need) { return loses_libraries(need, seen); });
  }

  std::shared_ptr<Cut> cut_of(const scan::Node& node, std::size_t index) {
    std::shared_ptr<Cut>& cut = cuts_[index];
    if (cut) return cut;
    Outcome& outcome = analysis_.outcomes[index];
    std::set<std::size_t> seen;
    cut =
        std::make_shared<Cut>(Cut{.dead_bundles = find_dead_bundles(*node.binary, outcome.dead_payloads),
                                  .dead_records = {outcome.dead_records.begin(), outcome.dead_records.end()},
                                  .loses_libraries = loses_libraries(index, seen),
                                  .stays_whole = outcome.stays_whole,
                                  .keeps_exports = outcome.keeps_exports,
                                  .rules_off = libraries_.rulings[index].rules_off,
                                  .undecoded_functions = outcome.undecoded_functions});
    if (!libraries_.rulings[index].is_private) cut->lost_names = list_lost_names(*node.binary, outcome);
    cut->erasure = std::move(outcome.erasure);
    if (!loses_definitions_) cut->erasure.unused_imports.clear();
    const policy::ShakingFacts::TypedData* rule = libraries_.rulings[index].typed_data;
    if (rule != nullptr && outcome.is_live && !outcome.stays_whole)
      cut->dead_data =
          list_dead_data(*rule, outcome.live_exports, list_of(node.data_files(), &scan::DataFile::path));
    return cut;
  }

  [[nodiscard]] Strings list_unmatched() const {
    Strings globs = request_.kept_symbols;
    for (const Input& input : request_.inputs) {
      for (const scan::Node& node : input.graph.nodes) {
        if (!node.shipped || globs.empty()) continue;
        scan::for_each_symbol(*node.binary, [&](const scan::Symbol& symbol) {
          std::erase_if(globs, [&](const std::string& glob) {
            return symbol.defined && io::matches_glob(glob, std::string(symbol.name));
          });
        });
      }
    }
    return globs;
  }

  const Request& request_;
  Libraries libraries_;
  Analysis analysis_;
  /// A library may import what it does not link, so it matters whether any library or export goes.
  bool loses_definitions_ = std::ranges::any_of(analysis_.outcomes, [](const Outcome& outcome) {
    return !outcome.is_live || !outcome.erasure.removed_exports.empty();
  });
  std::map<std::size_t, std::shared_ptr<Cut>> cuts_;
};

}  // namespace

bool can_shake(const scan::Graph& graph) { return !graph.is_windows() && graph.architecture == "x86_64"; }

Shaken shake(const Request& request) { return Shaker(request).finish(); }

}  // namespace rocwheel::shake
