// A Windows program finds DLLs only beside itself, so each DLL goes into every folder from which one is
// searched for.

#include "repair/plan/steps.hpp"
#include "scan/loader/loader.hpp"

namespace rocwheel::plan {
namespace {

/// The folders that are searched for what `root` needs. None if the Python loader says where to search.
Strings list_searched_folders(const Planning& planning, const std::vector<scan::DllHost>& all_hosts,
                              scan::NodeId root, const std::string& path) {
  const scan::Graph& graph = planning.graph;
  const scan::Node& node = graph.nodes[root];
  if (node.binary->is_program) return {io::parent_of(path)};
  if (planning.artifact.wheel || (!node.is_root && node.destinations.empty())) return {};
  const bool gains_dlls = reaches_vendored(graph, root);
  const std::vector<scan::DllHost> hosts = scan::choose_hosts(graph, all_hosts, node);
  Strings folders;
  for (const auto& [program, opening] : hosts) {
    // If the program has other ways to search, it may be by those that it finds the artifact's own DLLs.
    if (gains_dlls || (!opening.has_flags && !opening.adds_folders))
      add_once(folders, io::parent_of(graph.nodes[program].member));
  }
  const auto may_search_there = [](const scan::DllHost& host) { return host.opening.has_flags; };
  if (folders.empty() || std::ranges::any_of(hosts, may_search_there)) add_once(folders, io::parent_of(path));
  return folders;
}

/// For each DLL, the members that it must be. A companion keeps its place beside its library.
std::map<scan::NodeId, Strings> list_wanted_places(const Planning& planning, const Paths& paths) {
  const scan::Graph& graph = planning.graph;
  const std::vector<scan::DllHost> hosts = scan::list_dll_hosts(graph);
  std::map<scan::NodeId, Strings> places;
  for (const auto& [root, path] : paths) {
    for (const std::string& folder : list_searched_folders(planning, hosts, root, path)) {
      for (const scan::NodeId id : placed_closure(graph, paths, root)) {
        const std::string& beside = graph.nodes[id].companion_path;
        if (id != root)
          add_once(places[id], io::normal_path(io::join_path(
                                   folder, beside.empty() ? io::file_name(paths.at(id)) : beside)));
      }
    }
  }
  return places;
}

}  // namespace

std::optional<std::string> choose_application_dll_folder(const Planning& planning) {
  const scan::Graph& graph = planning.graph;
  const std::vector<scan::DllHost> hosts = scan::list_dll_hosts(graph);
  const auto links_vendored = [&](scan::NodeId id) { return graph.links_vendored(graph.nodes[id]); };
  for (const scan::Node& node : graph.nodes) {
    if (node.is_root && std::ranges::any_of(graph.shipped_closure(node.id), links_vendored))
      return list_searched_folders(planning, hosts, node.id, node.member)[0];
  }
  // Only --include adds DLLs, for a program to open by name.
  if (hosts.empty()) return std::nullopt;
  return io::parent_of(graph.nodes[hosts[0].program].member);
}

void place_beside_programs(const Planning& planning, Placement& placement) {
  std::set<std::string> taken;
  for (const archive::Member& member : planning.artifact.members) taken.insert(io::lower(member.path));
  for (const auto& [id, places] : list_wanted_places(planning, placement.binaries)) {
    const scan::Node& node = planning.graph.nodes[id];
    std::string& path = placement.binaries.at(id);
    const bool has_fixed_place = planning.artifact.wheel || node.is_own() || !node.destinations.empty();
    if (!has_fixed_place && !has(places, path)) path = places[0];
    for (const std::string& place : places) {
      // Where the artifact has a DLL of that name, its program goes on taking that one.
      if (place != path && (!node.is_own() || taken.insert(io::lower(place)).second))
        add_once(placement.copies[id], place);
    }
  }
}

void check_room_for_data(const Planning& planning, const std::string& library, const std::string& data) {
  const archive::Artifact& artifact = planning.artifact;
  const auto scheme_of = [&](const std::string& path) {
    return artifact.wheel ? artifact.wheel->scheme_of(path) : "";
  };
  if (io::is_within(artifact.top, data) && scheme_of(library) == scheme_of(data)) return;
  refuse(
      "{}: {} must lie beside what opens it, and from there it looks for {}, outside the artifact. Move the "
      "program and its DLLs into a folder such as bin",
      artifact.path, library, io::relative_path(io::parent_of(library), data));
}

}  // namespace rocwheel::plan
