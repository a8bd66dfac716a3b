#include "sets/place/folder_wheels.hpp"

#include "repair/assemble/metadata.hpp"

namespace rocwheel::sets {
namespace {

using archive::Member;
using Vendored = scan::Manifest::Vendored;

/// A library's record stays in every part that has it or some of its data.
scan::Manifest keep_records(scan::Manifest manifest, const std::set<std::string>& paths) {
  for (Vendored& library : manifest.vendored)
    std::erase_if(library.data, [&](const auto& data) { return !paths.contains(data.first); });
  std::erase_if(manifest.vendored, [&](const Vendored& library) {
    return !paths.contains(library.path) && library.data.empty();
  });
  std::erase_if(manifest.edits, [&](const scan::Manifest::Edit& edit) { return !paths.contains(edit.path); });
  manifest.added.assign(paths.begin(), paths.end());
  return manifest;
}

std::string summarise(const WheelFolder& folder) {
  if (folder.is_runtime()) return "Libraries for every GPU, bundled by rocwheel";
  return fmt::format("Libraries and kernels for {}, bundled by rocwheel", folder.device.label);
}

SetWheel make_part(const PreparedSet& set, const WheelFolder& folder, const WheelFiles& all,
                   std::size_t index) {
  SetWheel part{.project = name_of_part(folder.project, index),
                .name = folder.wheel_name(index, set.platforms),
                .summary = summarise(folder),
                .shared = all.shared};
  if (index == 0) part.role = folder.is_runtime() ? api::Role::runtime : api::Role::device;
  for (const Member& file : all.files) {
    if (!folder.parts[index].contains(io::relative_path(folder.name, file.path))) continue;
    part.files.push_back(file);
    part.ledger[file.path] = all.ledger.at(file.path);
  }
  part.files.push_back({folder.marker(index), io::from_bytes(folder.marker(index), "")});
  std::set<std::string> paths, licences;
  for (const Member& file : part.files) paths.insert(file.path);
  part.manifest = keep_records(all.manifest, paths);
  part.plan =
      plan::select_paths(all.shared->plan, [&](const std::string& path) { return paths.contains(path); });
  for (const Vendored& library : part.manifest.vendored)
    licences.insert(library.licence_files.begin(), library.licence_files.end());
  for (const std::string& name : licences)
    part.licences.emplace_back(all.licences.at(name)).path = "vendored/" + name;
  return part;
}

}  // namespace

WheelFiles gather_files(const PreparedSet& set, const WheelFolder& folder, SharedFiles shared) {
  const archive::Artifact nothing;
  repair::Gathered gathered = repair::gather({.artifact = nothing,
                                              .graph = shared.graph,
                                              .plan = shared.plan,
                                              .provenances = shared.provenances,
                                              .files = shared.files,
                                              .edited = *set.edited},
                                             set.start_manifest());
  std::vector<Member*> members;
  for (Member& member : gathered.members) members.push_back(&member);
  WheelFiles result{.shared = std::make_shared<const SharedFiles>(std::move(shared)),
                    .manifest = std::move(gathered.manifest),
                    .ledger = set.packer->pack(members)};
  result.manifest.gpus = gpu::names_of(folder.device.gpus);
  const std::string licences = repair::licence_folder(nothing.metadata_folder());
  for (const Member& member : gathered.members) {
    if (folder.holds(member.path)) {
      result.files.push_back(member);
    } else {
      result.licences[io::relative_path(licences, member.path)] = member;
    }
  }
  return result;
}

std::vector<Item> list_items(const WheelFiles& files) {
  constexpr std::uint64_t kRoomForLibraryRecords = 1500;
  std::map<std::string, std::pair<std::string, std::uint64_t>> owners;
  for (const Vendored& library : files.manifest.vendored) {
    std::uint64_t size = kRoomForLibraryRecords;
    for (const std::string& name : library.licence_files) size += room_for(files.licences.at(name));
    owners[library.path] = {library.path, size};
    for (const auto& [path, place] : library.data) owners[path] = {library.path, size};
  }
  std::vector<Item> items;
  for (const Member& file : files.files) {
    Item& item = items.emplace_back(item_for(file));
    item.size += room_for_path(kLongestNumber);
    std::tie(item.owner, item.owner_size) = owners[file.path];
  }
  return items;
}

std::vector<SetWheel> make_folder_wheels(const PreparedSet& set, const Layout& layout,
                                         const WheelFolder& folder, const WheelFiles& files) {
  std::vector<SetWheel> wheels;
  for (std::size_t i = 0; i < folder.parts.size(); ++i) {
    wheels.push_back(make_part(set, folder, files, i));
    if (i != 0) wheels[0].requirements.push_back(folder.pin(i));
  }
  if (!wheels.empty() && !folder.is_runtime() && !layout.runtime.parts.empty())
    wheels[0].requirements.push_back(layout.runtime.pin());
  return wheels;
}

}  // namespace rocwheel::sets
