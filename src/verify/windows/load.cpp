// The load check for a Windows artifact. Windows has several searches for a DLL's imports, and the caller
// chooses. So a DLL passes only if it loads with each that the artifact may use, and fails if it loads with
// none. In between, only a run can tell, and the check is skipped.

#include <ranges>

#include "formats/pe/tester.hpp"
#include "scan/loader/loader.hpp"
#include "verify/jobs.hpp"
#include "verify/windows/room.hpp"

namespace rocwheel::verify {
namespace {

/// Whether some Python code may ask for the plain search, which ctypes does not use by itself.
bool may_ask_for_plain_search(const archive::Artifact& artifact) {
  return std::ranges::any_of(artifact.members, [](const archive::Member& member) {
    if (!member.path.ends_with(".py") || member.path.starts_with("_rocwheel_")) return false;
    return io::matches_any({"*winmode*", "*.LoadLibrary[AW]*", "*.LoadLibraryEx*", "*.dlopen(*"},
                           member.content->peek(0, 16 * io::kMiB));
  });
}

/// The DLLs that one process opens in the same way.
struct DllGroup {
  enum class Opener : std::uint8_t { program, import, python_code, host_program };

  Opener opener;
  std::string folder;
  auto operator<=>(const DllGroup&) const = default;
};

class WindowsLoad {
 public:
  WindowsLoad(const InstalledArtifact& whole, const WindowsRoom& room)
      : whole_(whole), room_(room), hosts_(scan::list_dll_hosts(whole.graph)) {}

  LoadResult run() {
    const InstalledArtifact common = common_part(whole_);
    if (room_.has_python()) import_modules(common);
    if (imported_ == 0) follow_loaders();
    if (!run_.went_well()) return {run_.conclude(Kind::load, ""), false};
    open_dlls(common);
    for (const InstalledArtifact& part : list_back_ends(whole_)) {
      if (const std::string absence = describe_absent_dlls(part); !absence.empty()) {
        run_.notes.push_back(fmt::format("the back end {} was skipped: {}", name_of_back_end(part), absence));
      } else {
        open_dlls(part);
      }
    }
    if (list_openable(whole_).empty() && run_.problems.empty())
      return {skipped(Kind::load, "it has no DLLs to load")};
    Check check = run_.conclude(Kind::load, describe_work());
    check.opened_binaries = true;
    return {check, run_.problems.empty()};
  }

 private:
  [[nodiscard]] std::string spell_installed(const std::string& path) const {
    return room_.spell(io::normal_path(io::join_path(whole_.root, path)));
  }

  /// Imports as a user would, and notes how that has set the process up.
  void import_modules(const InstalledArtifact& common) {
    const Imports imports = import_as_user(common, room_);
    run_ = imports.run;
    imported_ = imports.modules.size();
    for (const Pairs<Event>& events : imports.events) {
      const auto read = [&](Event event, Strings& paths) {
        for (const std::string& path : events.all(event)) {
          if (!io::lower(path).ends_with(".pyd"))
            add_once(paths, io::is_within(whole_.root, path) ? room_.spell(path) : path);
        }
      };
      read(Event::dll_folder, python_.added);
      read(Event::on_path, python_.path);
      read(Event::bound, python_.loaded);
    }
    // The other extensions are opened after their packages, with the search that an import makes.
    Pairs<Job> job;
    for (const std::string& entry : imports.entries) job.add(Job::prepare, entry);
    for (const scan::Node* node : list_roots(common)) {
      if (!node->module.empty() && !imports.modules.contains(node->module))
        job.add(Job::open_by_ctypes, common.path_of(*node));
    }
    if (run_.went_well() && job.contains(Job::open_by_ctypes)) run_.absorb(room_.run(job));
  }

  /// In a set, the settings name the first device wheel's folder, and the import takes the one that is there.
  [[nodiscard]] Strings locate_in_set(const std::string& path) const {
    Strings paths = {spell_installed(path)};
    const std::size_t slash = path.find('/');
    if (slash == std::string::npos || io::exists(io::join_path(whole_.root, path))) return paths;
    for (const archive::Artifact& part : whole_.parts | std::views::drop(1)) {
      for (const archive::Member& member : part.members) {
        const std::string moved = member.path.substr(0, member.path.find('/')) + path.substr(slash);
        if (io::is_within(moved, member.path)) add_once(paths, spell_installed(moved));
      }
    }
    return paths;
  }

  /// Where nothing was imported, all that is known of the import is what our loader would do.
  void follow_loaders() {
    python_.added = python_.path = room_.list_outside_folders(true);
    for (const std::string& folder : whole_.loader.folders) append(python_.added, locate_in_set(folder));
    if (whole_.loader.extends_path) python_.path = python_.added;
    for (const std::string& path : whole_.loader.preloads) append(python_.loaded, locate_in_set(path));
  }

  [[nodiscard]] DllGroup group_of(const scan::Node& root) const {
    using Opener = DllGroup::Opener;
    const Opener opener = root.binary->is_program ? Opener::program
                          : !root.module.empty()  ? Opener::import
                          : whole_.artifact.wheel ? Opener::python_code
                                                  : Opener::host_program;
    return {opener, io::parent_of(root.location.path)};
  }

  [[nodiscard]] DllSearch as_python(std::string name, std::uint32_t flags) const {
    DllSearch search = python_;
    search.name = std::move(name);
    search.flags = flags;
    return search;
  }

  [[nodiscard]] DllSearch as_program(const scan::Node& program, std::string name, std::uint32_t flags) const {
    return {.name = std::move(name),
            .flags = flags,
            .program_folder = spell_installed(io::parent_of(program.location.path)),
            .path = room_.list_outside_folders(true)};
  }

  [[nodiscard]] std::vector<DllSearch> list_host_searches(const scan::Node& plug_in) const {
    const scan::Graph& graph = whole_.graph;
    std::vector<DllSearch> searches;
    for (const auto& [id, opening] : scan::choose_hosts(graph, hosts_, plug_in)) {
      const scan::Node& program = graph.nodes[id];
      searches.push_back(
          as_program(program, fmt::format("when {} opens it with LoadLibrary", program.member), 0));
      if (!opening.has_flags || group_of(program).folder == group_of(plug_in).folder) continue;
      DllSearch& altered = searches.emplace_back(
          as_program(program, fmt::format("when {} searches the DLL's own folder", program.member),
                     pe::kAlteredSearchPath));
      for (const scan::Edge& edge : program.edges) {
        if (edge.target && edge.need.link == scan::Link::needed)
          altered.loaded.push_back(room_.spell(whole_.path_of(*graph.target_of(edge))));
      }
    }
    if (searches.empty()) searches.push_back(as_program(plug_in, "from its own folder", 0));
    return searches;
  }

  [[nodiscard]] std::vector<DllSearch> list_searches(const scan::Node& root) const {
    const DllGroup::Opener opener = group_of(root).opener;
    if (opener == DllGroup::Opener::program) return {as_program(root, "beside its program", 0)};
    if (opener == DllGroup::Opener::host_program) return list_host_searches(root);
    const bool is_import = opener == DllGroup::Opener::import;
    std::vector searches = {as_python(is_import ? "as Python imports it" : "as ctypes opens it",
                                      pe::kSearchDllFolderAndDefaults)};
    if (!is_import && may_ask_for_plain_search(whole_.artifact))
      searches.push_back(as_python("as ctypes opens it with winmode=0", 0));
    return searches;
  }

  /// Whether code that we have not run may add folders to the search, or ask for another.
  [[nodiscard]] bool may_search_further(const scan::Node& root) const {
    const auto can = [](const scan::DllHost& host) { return host.opening.adds_folders; };
    if (root.binary->is_program) return root.binary->dll_opening.adds_folders;
    if (group_of(root).opener == DllGroup::Opener::host_program)
      return std::ranges::any_of(scan::choose_hosts(whole_.graph, hosts_, root), can);
    return true;
  }

  void judge_group(const std::vector<scan::NodeId>& roots) {
    const scan::Node& first = whole_.graph.nodes[roots[0]];
    const std::vector<DllSearch> searches = list_searches(first);
    Strings troubles;
    for (const DllSearch& search : searches) troubles.push_back(try_search(whole_, room_, roots, search));
    std::erase(troubles, "");
    if (troubles.empty()) return;
    DllSearch widest = searches[0];
    widest.flags = pe::kAlteredSearchPath;
    append(widest.path, room_.list_own_folders());
    const bool can_load = troubles.size() < searches.size() ||
                          (may_search_further(first) && try_search(whole_, room_, roots, widest).empty());
    if (!can_load) {
      run_.add_problem(troubles[0]);
    } else if (run_.obstacle.empty()) {
      const std::string remedy = !whole_.artifact.wheel ? "show it with --run-program"
                                 : room_.has_python()   ? "show it with --run"
                                                        : room_.python_advice();
      run_.obstacle = fmt::format(
          "{}\nIt loads with another search. Whether the artifact makes that one is not known: {}",
          troubles[0], remedy);
    }
  }

  void open_dlls(const InstalledArtifact& part) {
    const scan::Graph& graph = whole_.graph;
    std::map<DllGroup, std::vector<scan::NodeId>> groups;
    for (const scan::Node& node : graph.nodes) {
      if (!node.is_own() || !part.includes(node)) continue;
      const bool is_imported = room_.has_python() && !node.module.empty() && part.back_end == nullptr;
      if (!node.binary->is_program && !is_imported) opened_.insert(node.id);
      has_stand_in_ = has_stand_in_ || (!node.module.empty() && !is_imported);
      const bool is_root = part.back_end != nullptr ? has(part.back_end->roots, node.id) : node.is_root;
      const auto is_own = [&](const scan::Edge& edge) { return graph.ships(edge); };
      // A plug-in of a ROCm library is opened after that library.
      if (is_root && node.companion_path.empty() &&
          (!node.binary->is_program || std::ranges::any_of(node.edges, is_own)))
        groups[group_of(node)].push_back(node.id);
    }
    for (const auto& [group, roots] : groups) {
      if (group.opener != DllGroup::Opener::import || !room_.has_python() || part.back_end != nullptr)
        judge_group(roots);
    }
  }

  [[nodiscard]] std::string describe_work() const {
    const std::string opened = fmt::format("opened {}{}", io::count_of(opened_.size(), "DLL"), room_.where());
    if (room_.has_python())
      return fmt::format("imported {} and {}", io::count_of(imported_, "module"), opened);
    return has_stand_in_ ? fmt::format("{}, with a stand-in for Python's; to import them, {}", opened,
                                       room_.python_advice())
                         : opened;
  }

  const InstalledArtifact& whole_;
  const WindowsRoom& room_;
  std::vector<scan::DllHost> hosts_;
  ProbeRun run_{.root = whole_.root};
  DllSearch python_;  ///< As the import leaves a process.
  std::set<scan::NodeId> opened_;
  std::size_t imported_ = 0;
  bool has_stand_in_ = false;
};

}  // namespace

LoadResult check_windows_load(const InstalledArtifact& whole, const WindowsRoom& room) {
  try {
    return WindowsLoad(whole, room).run();
  } catch (const Error& error) {
    if (error.failure() != Failure::unavailable) throw;
    return {skipped(Kind::load, error.what()), false};
  }
}

}  // namespace rocwheel::verify
