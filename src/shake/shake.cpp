#include "shake/shake.hpp"

#include "shake/cached.hpp"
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

Strings list_data(const scan::Node& node) {
  Strings paths;
  for (const scan::DataSet& set : node.data) {
    for (const scan::DataFile& file : set.files) paths.push_back(file.path);
  }
  return paths;
}

class Shaker {
 public:
  explicit Shaker(const Request& request)
      : request_(request), libraries_(list_libraries(request)), analysis_(analyse(libraries_.all, request)) {}

  Shaken finish() {
    Shaken shaken{.chains = std::move(analysis_.chains), .unmatched = list_unmatched()};
    for (std::size_t i = 0; i < request_.inputs.size(); ++i) {
      const scan::Graph& whole = request_.inputs[i].graph;
      scan::Graph graph = without_dead_libraries(whole, libraries_.of_node[i]);
      for (scan::NodeId id = 0; id < whole.nodes.size(); ++id) {
        if (!whole.nodes[id].is_vendored()) continue;
        const std::shared_ptr<Cut> cut = cut_of(whole.nodes[id], libraries_.of_node[i][id]);
        shaken.cuts[whole.nodes[id].binary.get()] = cut;
        graph.nodes[id].lacks_exports =
            cut->stays_whole.empty() && cut->keeps_exports.empty() && cut->changes_it();
        for (scan::DataSet& set : graph.nodes[id].data)
          std::erase_if(set.files,
                        [&](const scan::DataFile& file) { return cut->dead_data.contains(file.path); });
      }
      shaken.graphs.push_back(std::move(graph));
    }
    return shaken;
  }

 private:
  [[nodiscard]] scan::Graph without_dead_libraries(scan::Graph graph,
                                                   const std::vector<std::size_t>& indices) const {
    for (scan::NodeId id = 0; id < graph.nodes.size(); ++id) {
      std::vector<scan::Edge>& edges = graph.nodes[id].edges;
      if (!graph.nodes[id].shipped) continue;
      if (!analysis_.outcomes[indices[id]].opens)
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
           std::ranges::any_of(libraries_.all[index].needs,
                               [&](std::size_t need) { return loses_libraries(need, seen); });
  }

  std::shared_ptr<Cut> cut_of(const scan::Node& node, std::size_t index) {
    std::shared_ptr<Cut>& cut = cuts_[index];
    if (cut) return cut;
    reach::Outcome& outcome = analysis_.outcomes[index];
    std::set<std::size_t> seen;
    cut = std::make_shared<Cut>(Cut{.erasure = std::move(outcome.erasure),
                                    .dead_bundles = find_dead_bundles(*node.binary, outcome.dead_payloads),
                                    .loses_libraries = loses_libraries(index, seen),
                                    .stays_whole = outcome.stays_whole,
                                    .keeps_exports = outcome.keeps_exports,
                                    .undecoded_functions = outcome.undecoded_functions});
    // A library may import what it does not link, so it matters whether any library goes.
    if (std::ranges::all_of(analysis_.outcomes, &reach::Outcome::is_live))
      cut->erasure.unused_imports.clear();
    const policy::ShakingFacts::TypedData* rule = libraries_.typed_data[index];
    if (rule != nullptr && outcome.is_live && outcome.stays_whole.empty())
      cut->dead_data = list_dead_data(*rule, outcome.live_exports, list_data(node));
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
  reach::Analysis analysis_;
  std::map<std::size_t, std::shared_ptr<Cut>> cuts_;
};

}  // namespace

bool can_shake(const scan::Graph& graph) { return !graph.is_windows() && graph.architecture == "x86_64"; }

Shaken shake(const Request& request) { return Shaker(request).finish(); }

}  // namespace rocwheel::shake
