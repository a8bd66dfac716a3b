// A PE file has no search path. Modules find their DLLs through folders that the Python loader adds, and a
// program finds them only beside itself; see windows_places.cpp.

#include "repair/plan/steps.hpp"

namespace rocwheel::plan {
namespace {

/// What the loader must do before Python imports or opens `root`.
void prepare_for_python(const Planning& planning, const Paths& paths, scan::NodeId root, Loader& loader) {
  const scan::Graph& graph = planning.graph;
  const auto installed = [&](scan::NodeId id) { return planning.artifact.installed_path(paths.at(id)); };
  for (const scan::NodeId id : placed_closure(graph, paths, root)) {
    // An import searches the module's own folder. A plain LoadLibrary, as with winmode=0, does not.
    const std::string folder = io::parent_of(installed(id));
    const bool is_searched = !graph.nodes[root].module.empty() && folder == io::parent_of(installed(root));
    if (id != root && !is_searched) add_once(loader.folders, folder);
    // A search by name looks in System32 before it looks on PATH, and the driver's runtime is there. A DLL
    // that is already loaded is found by name whoever asks.
    for (const scan::Edge& edge : graph.nodes[id].edges) {
      if (!is_shipped_link(graph, edge)) continue;
      const policy::Library* library = graph.target_of(edge)->decision.library;
      if (edge.need.link != scan::Link::needed || (library != nullptr && library->windows_driver))
        add_once(loader.preloads, installed(*edge.target));
    }
  }
}

/// Unless its user has turned long paths on, Windows neither installs nor opens a file past 259 characters.
void warn_of_long_paths(const Planning& planning, Plan& plan) {
  constexpr std::size_t kLimit = 259, kUsualFolder = 100;
  std::set<std::string> members;
  for (const archive::Member& member : planning.artifact.members) members.insert(member.path);
  for (const std::string& member : plan.dropped_members) members.erase(member);
  for (const Data& data : plan.data) members.insert(data.path);
  for (const Binary& binary : plan.binaries) {
    members.insert(binary.path);
    members.insert(binary.copies.begin(), binary.copies.end());
  }
  const auto length_of = [&](const std::string& member) {
    const auto starts_character = [](unsigned char byte) { return (byte & 0xC0U) != 0x80; };
    return static_cast<std::size_t>(
        std::ranges::count_if(planning.artifact.installed_path(member), starts_character));
  };
  std::erase_if(members,
                [&](const std::string& member) { return kUsualFolder + 1 + length_of(member) <= kLimit; });
  if (members.empty()) return;
  const std::string& longest = *std::ranges::max_element(members, {}, length_of);
  plan.warnings.push_back(
      fmt::format("{} will pass Windows' limit of {} characters in a usual install. The longest, {}, leaves "
                  "{} for the folder that it is installed in. "
                  "Shorten the names, or tell users to turn on long paths",
                  io::count_of(members.size(), "path"), kLimit, longest,
                  kLimit - std::min(kLimit, length_of(longest) + 1)));
}

}  // namespace

void link_for_windows(const Planning& planning, const Placement& placement, const SetLinks& links,
                      Plan& plan) {
  const Paths& paths = placement.binaries;
  const scan::Graph& graph = planning.graph;
  for (const auto& [id, path] : paths) {
    const scan::Node& node = graph.nodes[id];
    Binary& binary = plan.binaries.emplace_back(Binary{id, path});
    if (links.guard.users.contains(id)) {
      binary.change.added = {io::file_name(links.guard.path)};
      binary.change.added_import = links.guard.symbol;
    }
    if (placement.copies.contains(id)) binary.copies = placement.copies.at(id);
    for (const scan::Edge& edge : node.edges) {
      if (!is_shipped_link(graph, edge)) continue;
      const std::string name = io::file_name(paths.at(*edge.target));
      if (io::lower(name) != io::lower(edge.need.name)) binary.change.renamed[edge.need.name] = name;
      binary.change.clear_load_flags = node.binary->confines_search;
    }
    if (planning.artifact.wheel && (node.is_root || !node.destinations.empty()) && !node.binary->is_program)
      prepare_for_python(planning, paths, id, plan.loader);
  }
  for (const scan::Edge& edge : graph.included) {
    if (!edge.target || !planning.artifact.wheel) continue;
    add_once(plan.loader.folders, io::parent_of(planning.artifact.installed_path(paths.at(*edge.target))));
    prepare_for_python(planning, paths, *edge.target, plan.loader);
    const policy::Library* library = graph.target_of(edge)->decision.library;
    if (library != nullptr && library->windows_driver)
      add_once(plan.loader.preloads, planning.artifact.installed_path(paths.at(*edge.target)));
  }
  warn_of_long_paths(planning, plan);
}

}  // namespace rocwheel::plan
