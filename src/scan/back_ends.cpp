#include "scan/back_ends.hpp"

#include "io/interrupt.hpp"
#include "policy/platforms.hpp"
#include "policy/releases.hpp"
#include "scan/rocm/release.hpp"

namespace rocwheel::scan {
namespace {

using Vendor = BackEnd::Vendor;

/// For each of the artifact's binaries, those of them that it links.
std::vector<std::vector<NodeId>> list_own_links(const Loader& loader, const Graph& graph) {
  std::multimap<std::string, NodeId> by_name;
  for (const Node& node : graph.nodes) {
    by_name.emplace(loader.fold(node.name), node.id);
    if (!node.binary->soname.empty()) by_name.emplace(node.binary->soname, node.id);
  }
  std::vector<std::vector<NodeId>> links(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    for (const Need& need : node.binary->needs) {
      const auto [first, last] = by_name.equal_range(loader.fold(need.name));
      for (auto entry = first; entry != last; ++entry) add_once(links[node.id], entry->second);
    }
  }
  return links;
}

/// `starts` first.
std::vector<NodeId> reach(const std::vector<std::vector<NodeId>>& links, std::vector<NodeId> starts) {
  std::set<NodeId> seen(starts.begin(), starts.end());
  for (std::size_t next = 0; next < starts.size(); ++next) {
    for (const NodeId id : links[starts[next]]) {
      if (seen.insert(id).second) starts.push_back(id);
    }
  }
  return starts;
}

/// What one binary needs of a GPU stack, by itself.
struct Stack {
  std::set<Vendor> vendors = {};
  io::Version hip_major = {};
};

Stack stack_of(const policy::Policy& policy, const Node& node) {
  Stack stack;
  if (node.binary->device.section) stack.vendors.insert(Vendor::rocm);
  if (node.binary->device.cuda) stack.vendors.insert(Vendor::cuda);
  for (const Need& need : node.binary->needs) {
    const policy::Library* library = policy.find_library(need.name);
    if (library == nullptr) continue;
    if (library->group == policy::group::kCuda) stack.vendors.insert(Vendor::cuda);
    if (library->role == policy::role::kOtherGpuRuntime) stack.vendors.insert(Vendor::other);
    if (!library->is_rocm()) continue;
    stack.vendors.insert(Vendor::rocm);
    if (std::vector<unsigned> majors = majors_of(*library, need.name); majors.size() == 1)
      stack.hip_major = majors;
  }
  return stack;
}

/// A module's name without the words for a back end, or else the names that a library exports.
std::set<std::string> interface_of(const Node& node) {
  if (!node.module.empty()) {
    Strings words = io::words(io::lower(node.module), "._");
    std::erase_if(words, [](const std::string& word) {
      return has(policy::platforms().back_end_words, word.substr(0, word.find_first_of("0123456789")));
    });
    return {"import " + io::join(words, " ")};
  }
  const Strings versions = defined_versions(*node.binary);  // Each is a symbol too.
  std::set<std::string> plain, mangled;
  for_each_symbol(*node.binary, [&](const Symbol& symbol) {
    if (!symbol.defined || symbol.weak || has(versions, std::string(symbol.name))) return;
    if (symbol.name.starts_with("_Z")) mangled.emplace(symbol.name);
    if (!symbol.name.starts_with('_')) plain.emplace(symbol.name);
  });
  // Where there is a C interface, the C++ names are each build's own internals.
  return plain.empty() ? mangled : plain;
}

/// A build for the CPU often has only a part of the interface, and a few functions of its own.
bool is_same_interface(const std::set<std::string>& a, const std::set<std::string>& b) {
  const auto shared = static_cast<std::size_t>(
      std::ranges::count_if(a, [&](const std::string& name) { return b.contains(name); }));
  const auto [fewer, more] = std::minmax({a.size(), b.size()});
  const bool covers_half_of_smaller = 2 * shared > fewer;
  const bool covers_twentieth_of_larger = 20 * shared >= more;
  return covers_half_of_smaller && covers_twentieth_of_larger;
}

bool is_same_stack(const BackEnd& a, const BackEnd& b) {
  return a.vendor == b.vendor && a.release == b.release;
}

bool is_for_rocm(const BackEnd& back_end) { return back_end.vendor == Vendor::rocm; }

class BackEndFinder {
 public:
  BackEndFinder(const ScanContext& context, Graph& graph)
      : context_(context), graph_(graph), links_(list_own_links(context.loader, graph)) {
    for (const Node& node : graph.nodes) stacks_.push_back(stack_of(context.policy, node));
  }

  void run() {
    const auto uses_rocm = [](const Stack& stack) { return stack.vendors.contains(Vendor::rocm); };
    if (context_.policy.back_ends.empty() && std::ranges::none_of(stacks_, uses_rocm)) return;
    std::vector<BackEnd> unnamed;
    for (BackEnd& candidate : list_candidates()) {
      const bool is_named = is_named_by_policy(graph_.nodes[candidate.roots[0]]);
      (is_named ? graph_.back_ends : unnamed).push_back(std::move(candidate));
    }
    std::vector<BackEnd> found;
    for (const std::vector<BackEnd>& family : group_by_interface(unnamed)) adopt(family, found);
    append(graph_.back_ends, found);
    std::ranges::sort(graph_.back_ends, {},
                      [&](const BackEnd& back_end) { return graph_.nodes[back_end.roots[0]].member; });
    assign_nodes();
  }

 private:
  [[nodiscard]] bool is_named_by_policy(const Node& node) const {
    return io::matches_any(context_.policy.back_ends, node.member) ||
           io::matches_any(context_.policy.back_ends, node.name);
  }

  /// Nothing if it would load ROCm together with another vendor's stack.
  [[nodiscard]] std::optional<BackEnd> describe(NodeId root) const {
    BackEnd back_end{.roots = {root}, .nodes = reach(links_, {root})};
    std::set<Vendor> vendors;
    for (const NodeId id : back_end.nodes) {
      vendors.insert(stacks_[id].vendors.begin(), stacks_[id].vendors.end());
      if (back_end.release.empty()) back_end.release = stacks_[id].hip_major;
    }
    if (vendors.contains(Vendor::rocm) && vendors.contains(Vendor::cuda)) return std::nullopt;
    if (!vendors.empty()) back_end.vendor = *vendors.begin();
    if (back_end.vendor != Vendor::rocm) return back_end;
    const io::Version claimed = find_claim(context_.artifact, graph_, back_end.nodes).release;
    if (!claimed.empty() &&
        (back_end.release.empty() || policy::releases().hip_major_of(claimed) == back_end.release[0]))
      back_end.release = claimed;
    return back_end;
  }

  /// One for each library that nothing links.
  [[nodiscard]] std::vector<BackEnd> list_candidates() const {
    std::set<NodeId> linked;
    for (const std::vector<NodeId>& targets : links_) linked.insert(targets.begin(), targets.end());
    std::vector<BackEnd> candidates;
    for (const Node& node : graph_.nodes) {
      if (linked.contains(node.id) || node.binary->is_program || node.decision.library != nullptr) continue;
      if (std::optional<BackEnd> candidate = describe(node.id)) candidates.push_back(std::move(*candidate));
    }
    return candidates;
  }

  /// Each family has a build for ROCm, and the others that export the same interface.
  [[nodiscard]] std::vector<std::vector<BackEnd>> group_by_interface(std::vector<BackEnd> candidates) const {
    const auto differs = [&](const BackEnd& other) { return !is_same_stack(other, candidates[0]); };
    if (std::ranges::none_of(candidates, differs)) return {};
    std::ranges::stable_partition(candidates, is_for_rocm);
    std::vector<std::vector<BackEnd>> families;
    std::vector<std::set<std::string>> interfaces;
    for (const BackEnd& candidate : candidates) {
      io::throw_if_interrupted();
      std::set<std::string> names = interface_of(graph_.nodes[candidate.roots[0]]);
      const auto known = std::ranges::find_if(
          interfaces, [&](const auto& other) { return is_same_interface(names, other); });
      if (known != interfaces.end()) {
        families[static_cast<std::size_t>(known - interfaces.begin())].push_back(candidate);
      } else if (is_for_rocm(candidate)) {
        families.push_back({candidate});
        interfaces.push_back(std::move(names));
      }
    }
    return families;
  }

  /// Plug-ins that all need the same stack also share an interface, and are loaded together. So are the ROCm
  /// builds of several interfaces, unless each interface has a choice of releases.
  static void adopt(const std::vector<BackEnd>& family, std::vector<BackEnd>& found) {
    const auto is_like_first = [&](const BackEnd& other) { return is_same_stack(other, family[0]); };
    if (std::ranges::all_of(family, is_like_first)) return;
    const bool has_one_release = std::ranges::all_of(
        family, [&](const BackEnd& other) { return !is_for_rocm(other) || is_like_first(other); });
    for (const BackEnd& member : family) {
      const auto partner = std::ranges::find_if(found, [&](const BackEnd& other) {
        return is_for_rocm(member) && is_for_rocm(other) &&
               (has_one_release || other.release == member.release);
      });
      if (partner == found.end()) {
        found.push_back(member);
      } else {
        partner->roots.push_back(member.roots[0]);
      }
    }
  }

  /// A library that the rest of the artifact links too belongs to no back end.
  void assign_nodes() {
    std::set<NodeId> optional;
    for (BackEnd& back_end : graph_.back_ends) {
      back_end.nodes = reach(links_, back_end.roots);
      optional.insert(back_end.nodes.begin(), back_end.nodes.end());
    }
    const auto is_outside_them = [&](const Node& node) { return !optional.contains(node.id); };
    for (const NodeId id : reach(links_, graph_.ids_where(is_outside_them))) optional.erase(id);
    for (std::size_t index = 0; index < graph_.back_ends.size(); ++index) {
      std::erase_if(graph_.back_ends[index].nodes, [&](NodeId id) { return !optional.contains(id); });
      for (const NodeId id : graph_.back_ends[index].nodes) {
        Node& node = graph_.nodes[id];
        // One that several share is repaired if any of them is.
        if (!node.back_end || graph_.is_left_alone(node)) node.back_end = index;
      }
    }
  }

  const ScanContext& context_;
  Graph& graph_;
  std::vector<std::vector<NodeId>> links_;
  std::vector<Stack> stacks_;
};

}  // namespace

void find_back_ends(const ScanContext& context, Graph& graph) {
  if (context.policy.is_for_rocm()) BackEndFinder(context, graph).run();
}

LoadGroup list_core(const Graph& graph) {
  std::vector<NodeId> starts = graph.ids_where([&](const Node& node) {
    return node.shipped && (graph.back_ends.empty() || (node.is_own() && !node.back_end));
  });
  for (const Edge& edge : graph.included) {
    if (edge.target && graph.nodes[*edge.target].shipped) starts.push_back(*edge.target);
  }
  return graph.shipped_from(std::move(starts));
}

LoadGroup list_reached(const Graph& graph, const BackEnd& back_end) {
  return graph.shipped_from(back_end.nodes);
}

std::vector<LoadGroup> list_load_groups(const Graph& graph) {
  const LoadGroup core = list_core(graph);
  std::vector<LoadGroup> groups;
  for (const BackEnd& back_end : graph.back_ends) {
    if (back_end.vendor == BackEnd::Vendor::rocm)
      groups.emplace_back(core).merge(list_reached(graph, back_end));
  }
  return groups.empty() ? std::vector{core} : groups;
}

}  // namespace rocwheel::scan
