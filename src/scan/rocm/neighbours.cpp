#include "scan/rocm/neighbours.hpp"

namespace rocwheel::scan {
namespace {

void add_files(const Tree& tree, const Location& found, const std::string& vendored_as, bool per_target,
               DataSet& set) {
  for (const std::string& path : tree.walk(found, &set.broken)) {
    const Location real = tree.resolve(found / path).value_or(found);
    const std::string place = io::join_path(vendored_as, path);
    const archive::Member* member = real.space == Space::artifact ? tree.member_at(real) : nullptr;
    set.files.push_back({place, member != nullptr ? member->path : "", tree.open(real),
                         per_target ? gpu::targets_in_path(place) : gpu::Targets{}});
  }
}

DataSet find_set(const Tree& tree, const Location& folder, const policy::Neighbour& wanted) {
  DataSet set{.name = wanted.from[0],
              .required = wanted.required,
              .fallback = wanted.fallback,
              .may_be_absent = wanted.may_be_absent};
  for (const std::string& pattern : wanted.from) {
    for (const Location& found : tree.expand(folder, pattern)) {
      const std::string here = found.path.substr(folder.path.size() + (folder.path.empty() ? 0 : 1));
      add_files(tree, found, io::is_glob(wanted.from[0]) ? here : wanted.from[0], wanted.per_target, set);
      if (!set.files.empty() && !io::is_glob(wanted.from[0])) break;
    }
    if (!set.files.empty()) return set;
    set.searched.push_back(describe(folder / pattern));
  }
  return set;
}

/// A build with a path compiled in looks only there, unless a variable points it elsewhere.
void follow_fixed_path(const Tree& tree, const Node& node, const policy::Neighbour& wanted, DataSet& set) {
  const Strings paths = find_paths(*node.binary, wanted.fixed_path);
  if (paths.empty()) return;
  set.may_be_absent = true;  // Such data is often in a package of its own.
  if (find_strings(*node.binary, wanted.variable).empty()) {
    if (set.files.empty()) set.fixed_path = paths[0];
    return;
  }
  if (node.location.space == Space::host && !tree.walk({Space::host, paths[0]}).empty()) {
    set.files.clear();
    add_files(tree, {Space::host, paths[0]}, set.name, wanted.per_target, set);
  }
  if (set.files.empty()) set.searched.push_back(set.fixed_path = paths[0]);
  const bool is_one_file = set.files.size() == 1 && set.files[0].path == set.name;
  set.variable = wanted.variable;
  set.value = io::join_path("{}", is_one_file ? io::parent_of(set.name) : set.name);
}

void keep_named_gpus(const Node& node, DataSet& set) {
  const Strings named = find_strings(*node.binary, "gfx");
  for (DataFile& file : set.files) {
    gpu::Targets targets = file.targets;
    std::erase_if(targets, [&](const gpu::Target& target) { return !has(named, target.processor); });
    if (!targets.empty()) file.targets = targets;
  }
}

/// The marker comes from the file, and so must not be able to name anything but an archive close by. A
/// vendored library's folder has one above it, and a plug-in keeps its place below that folder.
bool is_within_reach(const Node& node, const std::string& marker) {
  if (marker.starts_with('/') || io::is_glob(marker) || !marker.ends_with(".kpack")) return false;
  const std::string place =
      node.is_own() ? node.location.path
                    : io::join_path("lib", node.companion_path.empty() ? node.name : node.companion_path);
  return io::is_within("", io::normal_path(io::join_path(io::parent_of(place), marker)));
}

/// The kpack archives that hold the file's kernels.
std::vector<DataSet> find_archives(const Tree& tree, const Node& node) {
  const Strings& markers = node.binary->device.kpack;
  std::vector<DataSet> sets;
  for (const std::string& marker : markers) {
    if (!is_within_reach(node, marker)) continue;
    const std::string pattern = io::normal_path(io::replace_all(marker, "@GFXARCH@", "*"));
    DataSet set =
        find_set(tree, folder_of(node.location), {.from = {pattern}, .required = true, .per_target = true});
    std::erase_if(set.files, [](const DataFile& file) { return file.content->peek(0, 4) != "KPAK"; });
    sets.push_back(std::move(set));
  }
  if (sets.empty() && !markers.empty())
    sets.push_back({.name = markers[0],
                    .required = true,
                    .searched = {"nowhere: it is no archive that could be shipped with the library"}});
  return sets;
}

void add_host_files(const Host& host, const std::string& source, const std::string& destination,
                    Strings above, DataSet& set) {
  if (host.is_file(source)) {
    const bool executable = host.is_executable(source);
    set.files.push_back({.path = destination, .content = host.open_file(source), .executable = executable});
    return;
  }
  if (!above.empty() && !host.is_folder(source)) set.broken.push_back(source);
  if (has(above, host.real_path(source))) return;  // A link leads back up.
  above.push_back(host.real_path(source));
  for (const std::string& name : host.list_folder(source))
    add_host_files(host, io::join_path(source, name), io::join_path(destination, name), above, set);
}

}  // namespace

DataSet find_vendored_folder(const Tree& tree, const Node& node, const std::string& name) {
  return find_set(tree, folder_of(node.location), {.from = {name}});
}

std::vector<DataSet> find_added_data(const Host& host, const policy::Policy& policy) {
  std::vector<DataSet> sets;
  for (const policy::AddedData& added : policy.added_data) {
    DataSet& set = sets.emplace_back(DataSet{.name = added.source, .required = true});
    add_host_files(host, added.source, added.destination, {}, set);
  }
  return sets;
}

std::vector<DataSet> find_data(const Tree& tree, const Node& node, const io::Version& release) {
  const Location folder = folder_of(node.location);
  std::vector<DataSet> sets;
  if (node.decision.library == nullptr) return find_archives(tree, node);
  for (policy::Neighbour wanted : node.decision.library->data) {
    if (!wanted.when.holds(release, node.binary->format == Format::pe)) continue;
    if (!wanted.if_named.empty())
      wanted.required = wanted.required && !find_strings(*node.binary, wanted.if_named).empty();
    DataSet& set = sets.emplace_back(find_set(tree, folder, wanted));
    if (!wanted.fixed_path.empty()) follow_fixed_path(tree, node, wanted, set);
    if (wanted.library_names_gpus) keep_named_gpus(node, set);
    // Pruning leaves nothing of a set that had files only for other GPUs.
    if (node.location.space != Space::host && (node.dispensable || wanted.fallback)) set.may_be_absent = true;
  }
  append(sets, find_archives(tree, node));
  return sets;
}

}  // namespace rocwheel::scan
