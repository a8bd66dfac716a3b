#include "sets/place/placement.hpp"

#include <numeric>

#include "io/hash.hpp"
#include "sets/place/chooser.hpp"
#include "sets/place/device_files.hpp"
#include "sets/place/folder_wheels.hpp"
#include "sets/place/main_wheel.hpp"

namespace rocwheel::sets {
namespace {

/// For each input, where its files go for the user of device wheel number `device`.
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
  const WheelFiles draft =
      gather_files(set, folder, pool_files(set, folder, device, place_install(set, layout, device)));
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

/// The runtime wheel's folder comes first, since the device wheels' libraries name it in their search paths.
Layout place_folders(const PreparedSet& set) {
  Layout layout = set.layout;

  std::vector<Item> items;
  layout.runtime = place_folder(set, layout, layout.runtime, 0, items);
  for (std::size_t i = 0; i < layout.devices.size(); ++i)
    layout.devices[i] = place_folder(set, layout, layout.devices[i], i, items);
  if (set.max_size) refuse_too_large(std::move(items), *set.max_size);
  return layout;
}

std::vector<OwnPart> divide_main_wheel(const PreparedSet& set, const SetPlacement& placement,
                                       std::size_t input) {
  if (!set.max_size) return {};
  const auto divide_draft = [&](const std::vector<OwnPart>& parts) {
    const MainWheel draft =
        plan_main_wheel(set, set.inputs[input], placement.layout, placement.installs[0][input], parts);
    return divide_own_files(set, set.inputs[input], *draft.plan.wheel, draft.contents.members);
  };
  std::vector<OwnPart> parts = divide_draft({});
  if (parts.empty()) return parts;
  // To have parts takes room too, for their pins and for the code that checks them at import.
  for (OwnPart& part : parts) part.paths.clear();
  return divide_draft(parts);
}

SetPlacement place_with_add_ons(const PreparedSet& set) {
  SetPlacement placement{.layout = set.layout};
  for (std::size_t install = 0; install < set.layout.count_installs(); ++install)
    placement.installs.push_back({place_application(set, install)});
  placement.application = divide_application(set, placement.installs);
  return placement;
}

}  // namespace

SetPlacement place(const PreparedSet& set) {
  if (set.has_add_ons()) return place_with_add_ons(set);
  SetPlacement placement{.layout = place_folders(set)};
  for (std::size_t device = 0; device < set.layout.count_installs(); ++device)
    placement.installs.push_back(place_install(set, placement.layout, device));
  for (std::size_t input = 0; input < set.inputs.size(); ++input)
    placement.own_parts.push_back(divide_main_wheel(set, placement, input));
  return placement;
}

}  // namespace rocwheel::sets
