// The folder of the vendored libraries, and the name of each in it.

#include <set>

#include "io/hash.hpp"
#include "repair/plan/steps.hpp"

namespace rocwheel::plan {
namespace {

using scan::Node;
using scan::NodeId;

/// It covers the dependencies too: the same library over different ones must not share a name.
std::string hash_of(const Planning& planning, NodeId id) {
  const auto seed_of = [&](NodeId file) {
    const PreparedFile& prepared = planning.files.at(file);
    return (prepared.shared_seed.empty() ? prepared.name_seed : prepared.shared_seed) + prepared.data_seed;
  };
  std::set<std::string> reached;
  for (const NodeId other : planning.graph.shipped_closure(id)) {
    reached.insert(seed_of(other));
  }
  return io::hex(io::sha256(seed_of(id) + io::join({reached.begin(), reached.end()}, ""))).substr(0, 8);
}

/// `path` without the text that any copy of a library seeks among the loaded files. A capital spoils the
/// match.
std::string hide_from_seekers(const policy::Policy& policy, std::string path) {
  for (const auto& [key, library] : policy.catalogue) {
    if (library.seeks.empty() || !policy.use_catalogue) continue;
    std::string hidden = library.seeks;
    hidden[0] = static_cast<char>(std::toupper(hidden[0]));
    path = io::replace_all(std::move(path), library.seeks, hidden);
  }
  return path;
}

std::string vendored_name(const Planning& planning, NodeId id, bool pinned) {
  const Node& node = planning.graph.nodes[id];
  const std::string& own_name = node.usual_name();
  if ((pinned && !node.seeks_own_name()) || node.decision.naming == policy::Naming::keep) return own_name;
  if (node.decision.naming == policy::Naming::suffix && planning.graph.format == scan::Format::elf) {
    return fmt::format("{}.{}", own_name, hash_of(planning, id));
  }
  std::string name = io::file_name(node.location.path);
  name.insert(std::min(name.find('.'), name.size()), "-" + hash_of(planning, id));
  return node.seeks_own_name() ? hide_from_seekers(planning.policy, name) : name;
}

/// A Windows program finds DLLs only beside itself. If all programs share a folder, the DLLs go there.
std::optional<std::string> folder_of_programs(const Planning& planning) {
  std::set<std::string> folders;
  for (const Node& node : planning.graph.nodes) {
    if (node.is_own() && node.binary->is_program && planning.graph.links_vendored(node))
      folders.insert(io::parent_of(node.location.path));
  }
  if (folders.size() != 1 || !io::is_within("", *folders.begin()) ||
      (planning.artifact.wheel && folders.begin()->empty()))
    return std::nullopt;
  return *folders.begin();
}

std::string choose_libs_folder(const Planning& planning) {
  if (const auto lender = planning.graph.lender) return io::parent_of(planning.graph.nodes[*lender].member);
  if (planning.graph.is_windows() && !planning.artifact.wheel) {
    if (std::optional<std::string> folder = choose_application_dll_folder(planning))
      return std::move(*folder);
  }
  bool climbs = false;
  for (const Node& node : planning.graph.nodes) {
    for (const scan::DataSet& set : node.data) {
      climbs = climbs || (node.is_vendored() && !set.files.empty() && set.name.starts_with("../"));
    }
    climbs = climbs || (node.is_vendored() && node.companion_path.starts_with("../"));
  }
  const auto programs = planning.graph.is_windows() && !climbs ? folder_of_programs(planning) : std::nullopt;
  // ":" would split a search path in two.
  const std::string name = io::replace_all(planning.artifact.name(), ":", "_") + planning.options.libs_suffix;
  const std::string folder = io::join_path(planning.artifact.top, hide_from_seekers(planning.policy, name));
  return programs.value_or(climbs ? folder + "/lib" : folder);
}

/// Only site-packages is at a known distance from the vendored libraries. A script moves there.
std::string place_own(const Planning& planning, const Node& node, Placement& placement) {
  const auto in_site = [](const Node& other) {
    return !other.is_own() || io::is_within("", other.location.path);
  };
  const auto leads_to_site = [&](const scan::Edge& edge) { return in_site(*planning.graph.target_of(edge)); };
  const auto needs = list_where(node.edges, std::bind_front(&scan::Graph::ships, &planning.graph));
  const bool needs_site = std::ranges::any_of(needs, leads_to_site);
  const bool needs_other = !std::ranges::all_of(needs, leads_to_site);
  const auto& wheel = planning.artifact.wheel;
  if (!wheel || in_site(node) || !needs_site || (planning.graph.is_windows() && node.binary->is_program))
    return node.member;
  if (wheel->scheme_of(node.member) != "scripts" || !node.binary->is_program || needs_other) {
    fail(
        "{}: {} is installed outside site-packages, so the relative path to its libraries differs between "
        "installs. Move it into the package",
        planning.artifact.path, node.member);
  }
  const std::string program = fmt::format("{}.scripts/{}", planning.artifact.name(),
                                          io::relative_path("../../../bin", node.location.path));
  placement.launchers.push_back({node.member, program});
  const auto is_data = [&](const archive::Member& member) { return wheel->scheme_of(member.path) == "data"; };
  if (std::ranges::any_of(planning.artifact.members, is_data)) {
    placement.warnings.push_back(
        fmt::format("{} moves to {}, next to its libraries. If it looks for the wheel's data files from its "
                    "own place, move them into the package",
                    node.member, program));
  }
  return program;
}

}  // namespace

std::set<NodeId> find_pinned(const scan::Graph& graph) {
  std::set<NodeId> pinned, linked;
  graph.for_each_shipped_edge([&](const Node&, const scan::Edge& edge) {
    if (!edge.target) return;
    const bool by_name = edge.need.link == scan::Link::dlopen || edge.need.link == scan::Link::forwarded;
    (by_name && graph.is_windows() ? pinned : linked).insert(*edge.target);
  });
  // Nothing links to it, so the user's own code opens it by name.
  for (const scan::Edge& edge : graph.included) {
    if (edge.target && !linked.contains(*edge.target)) pinned.insert(*edge.target);
  }
  return pinned;
}

void place_binaries(const Planning& planning, Placement& placement) {
  const SetFolders& set = placement.set;
  placement.libs_folder = set.runtime.empty() ? choose_libs_folder(planning) : set.runtime;
  const std::set<NodeId> pinned = find_pinned(planning.graph);
  for (const scan::Node& node : planning.graph.nodes) {
    if (!node.shipped || !node.destinations.empty()) continue;
    if (!gpu::is_wanted(gpu::targets_in_path(node.companion_path), gpus_for(planning, set, node.id))) {
      if (node.is_own()) placement.dropped_members.push_back(node.member);
    } else if (node.is_own()) {
      placement.binaries[node.id] = place_own(planning, node, placement);
    } else {
      const std::string name = node.companion_path.empty()
                                   ? vendored_name(planning, node.id, pinned.contains(node.id))
                                   : node.companion_path;
      placement.binaries[node.id] = io::normal_path(
          io::join_path(set.device_files.contains(node.id) ? set.device : placement.libs_folder, name));
    }
  }
}

}  // namespace rocwheel::plan
