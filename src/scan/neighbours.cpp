#include "neighbours.hpp"

#include "rocwheel/io/path.hpp"

namespace rocwheel::scan {
namespace {

void add_files(const Tree& tree, const Location& found, const std::string& vendored_as, bool per_target,
               DataSet& set) {
  for (const std::string& path : tree.walk(found)) {
    const Location real = tree.resolve(found / path).value_or(found);
    const std::string place = io::join_path(vendored_as, path);
    const archive::Member* member = real.space == Space::artifact ? tree.member_at(real) : nullptr;
    set.files.push_back({place, member != nullptr ? member->path : "", tree.open(real),
                         per_target ? gpu::targets_in_path(place) : gpu::Targets{}});
  }
}

DataSet find_set(const Tree& tree, const Location& folder, const policy::Neighbour& wanted) {
  DataSet set{wanted.from[0], wanted.required, wanted.fallback};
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

}  // namespace

std::vector<DataSet> find_data(const Tree& tree, const Node& node, const io::Version& release) {
  const Location folder = folder_of(node.location);
  std::vector<DataSet> sets;
  const policy::Library* library = node.decision.library;
  for (policy::Neighbour wanted : library != nullptr ? library->data : std::vector<policy::Neighbour>{}) {
    if (!wanted.when.holds(release, node.binary->format == Format::pe)) continue;
    if (!wanted.if_named.empty())
      wanted.required = wanted.required && !find_strings(*node.binary, wanted.if_named).empty();
    sets.push_back(find_set(tree, folder, wanted));
  }
  for (const std::string& marker : node.binary->device.kpack) {
    // The marker comes from the file, and so must not be able to name anything but an archive close by.
    const std::string pattern = io::normal_path(io::replace_all(marker, "@GFXARCH@", "*"));
    const bool close = !pattern.starts_with('/') && !pattern.starts_with("../..") && !io::is_glob(marker);
    if (!close || !pattern.ends_with(".kpack")) continue;
    DataSet set = find_set(tree, folder, {.from = {pattern}, .required = true, .per_target = true});
    std::erase_if(set.files, [](const DataFile& file) { return file.content->peek(0, 4) != "KPAK"; });
    sets.push_back(std::move(set));
  }
  return sets;
}

}  // namespace rocwheel::scan
