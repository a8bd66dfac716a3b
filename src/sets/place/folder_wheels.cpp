#include "sets/place/folder_wheels.hpp"

#include "io/hash.hpp"
#include "repair/assemble/metadata.hpp"
#include "sets/place/chooser.hpp"
#include "sets/place/device_files.hpp"

namespace rocwheel::sets {
namespace {

using archive::Member;
using Vendored = scan::Manifest::Vendored;

/// All of one folder's files, packed, before they are divided.
struct WheelFiles {
  std::shared_ptr<const SharedFiles> shared;
  scan::Manifest manifest;
  std::vector<archive::Member> files = {};
  std::map<std::string, archive::Member> licences = {};  ///< By the name that the manifest has for it.
  archive::Ledger ledger = {};
};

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

WheelFiles gather_files(const PreparedSet& set, const Layout& layout, const WheelFolder& folder,
                        std::size_t device) {
  SharedFiles shared = pool_files(set, folder, device, place_install(set, layout, device));
  const archive::Artifact nothing;
  repair::Gathered gathered = repair::gather({.artifact = nothing,
                                              .graph = shared.graph,
                                              .plan = shared.plan,
                                              .provenances = shared.provenances,
                                              .files = shared.files,
                                              .edited = *set.edited},
                                             set.start_manifest());
  WheelFiles result{.shared = std::make_shared<const SharedFiles>(std::move(shared)),
                    .manifest = std::move(gathered.manifest),
                    .ledger = set.packer->pack(gathered.members)};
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

/// Each file, with the library that it is or that it belongs to, and with room for the folder's final name.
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

/// One for each part of `folder`. The first requires the others and, if it is a device wheel, the runtime
/// wheel.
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

/// One version for all the wheels of a folder, from their drafts. Nothing else gives them other bytes.
std::string choose_version(const PreparedSet& set, const io::Version& release,
                           const std::vector<SetWheel>& drafts) {
  std::string digests = std::to_string(set.packer->level());
  for (const SetWheel& draft : drafts) digests += draft.digest();
  return make_version(release, io::sha256(digests));
}

Division divide_folder(const PreparedSet& set, const WheelFolder& folder, const std::vector<Item>& items) {
  const auto capacity = set.max_size ? std::optional(capacity_of(*set.max_size)) : std::nullopt;
  Division parts;
  for (const std::vector<std::size_t>& indices : divide(items, capacity)) {
    parts.emplace_back();
    for (const std::size_t index : indices)
      parts.back().insert(io::relative_path(folder.name, items[index].path));
  }
  return parts;
}

void note_what_looks_beside_itself(const SharedFiles& shared, WheelFolder& folder) {
  const auto is_beside = [](const scan::Edge& edge) {
    return edge.target && edge.need.link == scan::Link::companion;
  };
  for (const plan::Binary& binary : shared.plan.binaries) {
    const scan::Node& node = shared.graph.nodes[binary.node];
    const std::string path = io::relative_path(folder.name, binary.path);
    if (node.binary->is_program || std::ranges::any_of(node.edges, is_beside))
      folder.programs.push_back(path);
    if (!node.data.empty()) folder.data_owners.push_back(path);
  }
}

/// `folder` with its parts, version and final name. Its files are added to `all_items`.
WheelFolder place_folder(const PreparedSet& set, const Layout& layout, WheelFolder folder, std::size_t device,
                         std::vector<Item>& all_items) {
  // No file's content depends on the name of its own folder, so a draft has the final sizes.
  const WheelFiles draft = gather_files(set, layout, folder, device);
  const std::vector<Item> items = list_items(draft);
  if (items.empty()) return folder;
  append(all_items, items);
  folder.parts = divide_folder(set, folder, items);
  note_what_looks_beside_itself(*draft.shared, folder);
  folder.version =
      choose_version(set, draft.shared->graph.release, make_folder_wheels(set, layout, folder, draft));
  folder.name = name_by_version(folder, folder.version);
  return folder;
}

}  // namespace

// The runtime wheel's folder comes first, since the device wheels' libraries name it in their search paths.
Layout place_folders(const PreparedSet& set, std::vector<Item>& items) {
  Layout layout = set.layout;
  layout.runtime = place_folder(set, layout, layout.runtime, 0, items);
  for (std::size_t i = 0; i < layout.devices.size(); ++i)
    layout.devices[i] = place_folder(set, layout, layout.devices[i], i, items);
  return layout;
}

std::vector<plan::Placement> place_install(const PreparedSet& set, const Layout& layout, std::size_t device) {
  std::vector<plan::Placement> placements;
  for (const PreparedInput& input : set.inputs) {
    plan::SetFolders folders;
    if (input.graph.vendors_anything()) folders.runtime = layout.runtime.libs_folder();
    if (!layout.devices.empty()) {
      folders.device = layout.devices[device].libs_folder();
      folders.gpus = layout.devices[device].device.gpus;
      folders.device_files = find_device_files(input.graph);
      for (const WheelFolder& other : layout.devices)
        folders.all_devices.push_back(
            {other.device.label, other.libs_folder(), list_processors(other.device, input.graph)});
    }
    placements.push_back(plan::place(input.planning(device), std::move(folders)));
  }
  return placements;
}

std::vector<SetWheel> make_shared_wheels(const PreparedSet& set, const Layout& layout) {
  std::vector<SetWheel> wheels;
  const auto add = [&](const WheelFolder& folder, std::size_t device) {
    if (folder.parts.empty()) return;
    append(wheels, make_folder_wheels(set, layout, folder, gather_files(set, layout, folder, device)));
  };
  add(layout.runtime, 0);
  for (std::size_t i = 0; i < layout.devices.size(); ++i) add(layout.devices[i], i);
  return wheels;
}

}  // namespace rocwheel::sets
