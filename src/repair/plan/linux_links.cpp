// Each file gets a search path of its own that reaches all it needs, so that it loads alone. It is written
// as DT_RPATH, which LD_LIBRARY_PATH cannot override.

#include "policy/releases.hpp"
#include "repair/plan/added_libraries.hpp"
#include "repair/plan/steps.hpp"
#include "scan/python/openers.hpp"

namespace rocwheel::plan {
namespace {

using scan::Edge;
using scan::Node;

constexpr std::string_view kOrigin = "$ORIGIN";

std::string entry_for(const std::string& from, const std::string& to) {
  const std::string way = io::relative_path(from, to);
  if (way.find_first_of(":$") != std::string::npos)
    fail("{}: a search path cannot name a folder with \":\" or \"$\" in it. Rename it", to);
  return io::join_path("$ORIGIN", way);
}

/// "$ORIGIN/a/.." and "${ORIGIN}/" both give "$ORIGIN"; an entry that does not start so gives "".
std::string normal_entry(const std::string& entry) {
  const std::string text = io::replace_all(entry, "${ORIGIN}", "$ORIGIN");
  return io::is_within("$ORIGIN", text)
             ? io::join_path("$ORIGIN", io::normal_path("." + text.substr(kOrigin.size())))
             : "";
}

class Linker {
 public:
  Linker(const Planning& planning, const Placement& placement, Plan& plan)
      : planning_(planning),
        set_(placement.set),
        paths_(placement.binaries),
        copies_(placement.copies),
        plan_(plan) {}

  Binary link(scan::NodeId id) {
    const Node& node = planning_.graph.nodes[id];
    Binary binary = planning_.graph.is_left_alone(node) ? Binary{id, paths_.at(id)} : edit(id);
    for (const std::string& copy : node.copies) add_forwarder(copy, id, "it was a copy");
    return binary;
  }

  /// The path of the file that answers to a name of the library.
  std::string give_name(scan::NodeId target, const std::string& name) {
    if (name == io::file_name(paths_.at(target))) return paths_.at(target);
    std::string path = io::join_path(folder_for_forwarder(target), name);
    add_forwarder(path, target, "it is opened under this name");
    return path;
  }

  /// No search path leads ctypes or dlopen to a library that nothing links. Once loaded, it is found by name.
  void preload(scan::NodeId target, const std::string& name) {
    add_once(plan_.loader.preloads, planning_.artifact.installed_path(give_name(target, name)));
  }

  /// A name that is loaded is taken for the whole process. So the loader gives a renamed library to this
  /// wheel's own calls of ctypes, and loads it at import only for cffi, whose calls it cannot see.
  void offer_to_python(scan::NodeId target) {
    const Node& node = planning_.graph.nodes[target];
    const bool is_renamed = io::file_name(paths_.at(target)) != node.usual_name();
    for (const std::string& name : list_free_names(target)) {
      if (is_renamed && node.python_opener == scan::PythonOpener::ctypes) {
        plan_.loader.aliases[name] = planning_.artifact.installed_path(paths_.at(target));
      } else {
        preload(target, name);
      }
    }
  }

 private:
  /// Its usual names, less any that another file in its folder has or answers to.
  [[nodiscard]] Strings list_free_names(scan::NodeId target) const {
    Strings names = scan::list_usual_names(planning_.graph, target);
    std::erase_if(names, [&](const std::string& name) {
      const std::string path = io::join_path(folder_for_forwarder(target), name);
      const auto has_it = [&](const auto& other) { return other.first != target && other.second == path; };
      const Forwarder* forwarder = find_by(plan_.forwarders, path, &Forwarder::path);
      return std::ranges::any_of(paths_, has_it) || planning_.artifact.find(path) != nullptr ||
             (forwarder != nullptr && forwarder->node != target);
    });
    return names;
  }

  /// Lets a file in the folder `here` open the vendored libraries under their usual names.
  void reach_usual_names(const std::string& here, Strings& wanted) {
    for (const auto& [target, path] : paths_) {
      for (const std::string& name : list_free_names(target)) {
        if (name != io::file_name(path))
          add_forwarder(io::join_path(folder_for_forwarder(target), name), target,
                        "it may be opened under this name");
        for (const std::string& entry : entries_for(here, folder_for_forwarder(target)))
          add_once(wanted, entry);
      }
    }
  }

  Binary edit(scan::NodeId id) {
    const Node& node = planning_.graph.nodes[id];
    Binary binary{id, paths_.at(id)};
    const std::string here = folder_of(id);
    Strings wanted;
    bool needs_vendored = false;
    for (const Edge& edge : node.edges) {
      // A program that embeds Python is its own interpreter.
      const bool embeds = node.binary->is_program && edge.decision.cause == policy::Cause::interpreter;
      if (edge.decision.action == policy::Action::drop && !embeds)
        binary.change.dropped.push_back(edge.need.name);
      if (!is_shipped_link(planning_.graph, edge)) continue;
      needs_vendored = needs_vendored || !planning_.graph.nodes[*edge.target].is_own();
      for (const std::string& entry : entries_for(here, reach(node, edge, *edge.target, binary.change)))
        add_once(wanted, entry);
    }
    drop_build_paths(node, binary);
    if (node.calls_dlopen && io::is_within("", here)) reach_usual_names(here, wanted);
    if (std::optional<Shim> shim = node.is_own() ? std::nullopt : make_shim(planning_, id, binary.path)) {
      binary.change.renamed_imports = shim->imports;
      plan_.added_needs[id].push_back(shim->file.path);
      plan_.generated.push_back(std::move(shim->file));
    }
    for (const std::string& library : plan_.added_needs[id]) {
      binary.change.added.push_back(io::file_name(library));
      add_once(wanted, entry_for(here, io::parent_of(library)));
    }
    add_copies(id, binary, wanted);
    const bool borrows = add_borrowed(node, here, wanted);
    set_search_path(node, binary, wanted, needs_vendored || (borrows && !node.binary->runpath));
    if (!node.is_own() && node.companion_path.empty() && node.binary->soname != io::file_name(binary.path)) {
      binary.change.soname = io::file_name(binary.path);
    }
    binary.change.clear_execstack = node.binary->executable_stack && node.decision.clear_execstack;
    return binary;
  }

  /// Spack and Nix put paths of their stores where a name would do. A need that is shipped has its name
  /// already.
  void drop_build_paths(const Node& node, Binary& binary) const {
    const scan::Graph& graph = planning_.graph;
    Change& change = binary.change;
    for (const Edge& edge : node.edges) {
      const std::string& name = edge.need.name;
      if (edge.need.link != scan::Link::needed || has(change.dropped, name)) continue;
      if (!graph.ships(edge) && scan::is_build_path(name)) change.renamed[name] = graph.outside_name(edge);
      for (const std::string& path : node.binary->stray_version_needs) {
        if (policy::stem_of(path) == policy::stem_of(name))
          change.renamed[path] = change.renamed.contains(name) ? change.renamed.at(name) : name;
      }
    }
    if (node.is_own() && scan::is_build_path(node.binary->soname)) change.soname = io::file_name(binary.path);
    change.interpreter = scan::find_standard_loader(graph, planning_.policy, *node.binary);
  }

  /// A binary that the user adds in several places is one file, whose search path works from each of them.
  void add_copies(scan::NodeId id, Binary& binary, Strings& wanted) const {
    if (!copies_.contains(id)) return;
    binary.copies = copies_.at(id);
    for (const std::string& entry : Strings(wanted)) {
      const std::string folder =
          io::normal_path(io::join_path(folder_of(id), "." + entry.substr(kOrigin.size())));
      for (const std::string& copy : binary.copies)
        add_once(wanted, entry_for(io::parent_of(planning_.artifact.installed_path(copy)), folder));
    }
  }

  [[nodiscard]] std::string folder_of(scan::NodeId id) const {
    return io::parent_of(planning_.artifact.installed_path(paths_.at(id)));
  }

  /// It is in the same wheel as its library, so that it needs nothing which that wheel does not.
  [[nodiscard]] const std::string& folder_for_forwarder(scan::NodeId target) const {
    return set_.device_files.contains(target) ? set_.device : plan_.libs_folder;
  }

  /// A search path into a device wheel leads into each of them. So with one installed, the system's loader
  /// needs no help.
  [[nodiscard]] Strings entries_for(const std::string& from, const std::string& to) const {
    const bool is_inside_already = io::is_within(io::parent_of(set_.device), from);
    if (to != set_.device || is_inside_already) return {entry_for(from, to)};
    return list_of(set_.all_devices, [&](const auto& device) { return entry_for(from, device.folder); });
  }

  void add_forwarder(const std::string& path, scan::NodeId target, const std::string& reason) {
    if (has(plan_.forwarders, path, &Forwarder::path)) return;
    const std::string way =
        entry_for(io::parent_of(planning_.artifact.installed_path(path)), folder_of(target));
    plan_.forwarders.push_back({path, target, io::file_name(paths_.at(target)), way, reason});
  }

  /// Makes the edge's name lead to its target, and returns the folder in which it is then found.
  std::string reach(const Node& node, const Edge& edge, scan::NodeId target, Change& change) {
    const std::string name = io::file_name(paths_.at(target));
    if (edge.need.name == name) return folder_of(target);
    // A link, or a copy that becomes a forwarder, already answers to the name beside the file.
    const bool has_twin =
        planning_.graph.nodes[target].is_own() &&
        planning_.artifact.find(io::join_path(io::parent_of(paths_.at(target)), edge.need.name)) != nullptr;
    if (has_twin && (edge.need.link == scan::Link::dlopen || !planning_.artifact.wheel))
      return folder_of(target);
    if (edge.need.link != scan::Link::dlopen) {
      change.renamed[edge.need.name] = name;
      return folder_of(target);
    }
    add_forwarder(io::join_path(folder_for_forwarder(target), edge.need.name), target,
                  node.label() + " opens this name");
    return folder_for_forwarder(target);
  }

  /// Another wheel is usually in the same site folder. The Python loader covers the cases where it is not.
  bool add_borrowed(const Node& node, const std::string& here, Strings& wanted) const {
    bool borrows = false;
    for (const Edge& edge : node.edges) {
      if (planning_.graph.ships(edge) || edge.decision.provider.empty() || !planning_.artifact.wheel)
        continue;
      const policy::Provider& provider = planning_.policy.providers.at(edge.decision.provider);
      for (const std::string& folder : provider.folders) {
        if (provider.uses_host() || io::is_glob(folder) || folder.starts_with('/') || folder.starts_with('$'))
          continue;
        add_once(wanted, entry_for(here, io::normal_path(folder)));
        borrows = true;
      }
    }
    return borrows;
  }

  void set_search_path(const Node& node, Binary& binary, Strings wanted, bool force_rpath) const {
    const auto is_external = [&](const Edge& edge) {
      return edge.decision.action == policy::Action::external && edge.required &&
             !planning_.graph.ships(edge);
    };
    const bool needs_outside = std::ranges::any_of(node.edges, is_external);
    const bool stays = node.is_own() && binary.path == node.member;
    Strings kept;
    for (const std::string& entry : node.binary->search_path()) {
      const std::string normal = normal_entry(entry);
      const bool still_leads_inside = !normal.empty() && stays;
      const bool is_kept_by_policy = normal.empty() && has(planning_.policy.keep_search_paths, entry);
      // Among several back ends, it is what leads each to its own ROCm.
      const bool names_its_release = node.back_end && !policy::release_in_path(entry).empty();
      if (still_leads_inside || (needs_outside && (is_kept_by_policy || names_its_release)))
        kept.push_back(entry);
      if (stays) std::erase(wanted, normal);
    }
    append(wanted, kept);
    // With no Python in front of it, a file can only look where ROCm usually is.
    const auto from_install = [&](const Edge& edge) {
      return is_external(edge) && !edge.decision.provider.empty() &&
             planning_.policy.providers.at(edge.decision.provider).uses_host();
    };
    const bool has_no_python_loader = !planning_.artifact.wheel || !planning_.policy.python_loader ||
                                      node.binary->is_program ||
                                      node.back_end;  // C code may be what opens it.
    const bool adds_default_rocm_path = has_no_python_loader && std::ranges::any_of(node.edges, from_install);
    if (adds_default_rocm_path) {
      for (const std::string& folder : planning_.policy.keep_search_paths) add_once(wanted, folder);
    }

    const bool as_runpath = adds_default_rocm_path || (node.binary->runpath && !force_rpath);
    const bool had_entry = node.binary->rpath || node.binary->runpath;
    const bool same_kind =
        as_runpath == node.binary->runpath.has_value() && !(node.binary->rpath && node.binary->runpath);
    if (wanted.empty() && !had_entry) return;
    if (!wanted.empty() && wanted == node.binary->search_path() && same_kind) return;
    binary.change.search_path = wanted;
    binary.change.as_runpath = as_runpath;
  }

  const Planning& planning_;
  const SetFolders& set_;
  const Paths& paths_;
  const std::map<scan::NodeId, Strings>& copies_;
  Plan& plan_;
};

}  // namespace

void link_for_linux(const Planning& planning, const Placement& placement, Plan& plan) {
  const Paths& paths = placement.binaries;
  Linker linker(planning, placement, plan);
  for (const auto& [id, path] : paths) plan.binaries.push_back(linker.link(id));
  const std::set<scan::NodeId> pinned = find_pinned(planning.graph);
  for (const Edge& edge : planning.graph.included) {
    if (!edge.target || !paths.contains(*edge.target) ||
        !planning.graph.target_of(edge)->destinations.empty())
      continue;
    const std::string name = io::file_name(edge.need.name);
    if (planning.artifact.wheel && (edge.required || pinned.contains(*edge.target))) {
      linker.preload(*edge.target, name);
    } else if (pinned.contains(*edge.target) && planning.graph.target_of(edge)->seeks_own_name()) {
      linker.give_name(*edge.target, name);
    }
  }
  for (const auto& [id, path] : paths) {
    if (planning.artifact.wheel && planning.graph.nodes[id].python_opener != scan::PythonOpener::none)
      linker.offer_to_python(id);
  }
}

}  // namespace rocwheel::plan
