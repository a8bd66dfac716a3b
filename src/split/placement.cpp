#include "placement.hpp"

#include "device_files.hpp"
#include "folder_wheels.hpp"
#include "main_wheel.hpp"
#include "rocwheel/io/hash.hpp"
#include "rocwheel/io/log.hpp"
#include "rocwheel/io/path.hpp"

namespace rocwheel::split {
namespace {

/// For each input, where its files go for the user of device wheel number `device`.
std::vector<plan::Placement> place_install(const PreparedSet& set, const Layout& layout, std::size_t device) {
  std::vector<plan::Placement> placements;
  for (const InputFiles& input : set.inputs) {
    plan::SetFolders folders;
    if (layout.is_split() && input.vendors_anything()) folders.runtime = layout.runtime.libs_folder();
    if (!layout.devices.empty()) {
      folders.device = layout.devices[device].libs_folder();
      folders.gpus = layout.devices[device].device.gpus;
      folders.device_files = find_device_files(input.graph, input.files);
      for (const WheelFolder& other : layout.devices) folders.all_devices.push_back(other.libs_folder());
    }
    placements.push_back(plan::place(input.planning(device), std::move(folders)));
  }
  return placements;
}

WheelFiles draft_files(const PreparedSet& set, const Layout& layout, const WheelFolder& folder,
                       std::size_t device) {
  return gather_files(set, folder, pool_files(set, folder, device, place_install(set, layout, device)));
}

std::string choose_version(const PreparedSet& set, const std::vector<WheelFiles>& drafts) {
  io::Digest digest;
  const auto add = [&](const archive::Member& member) {
    digest.update(fmt::format("{} {} {} {}\n", member.path, member.mode, room_for(member),
                              io::hex(member.content->sha256())));
  };
  digest.update(
      fmt::format("{} {} {}\n", io::join(set.platforms, "."), set.max_size.value_or(0), set.packer->level()));
  for (std::size_t i = 0; i < drafts.size(); ++i) {
    digest.update(set.layout.folders()[i]->project + bundle::format_manifest(drafts[i].manifest));
    std::ranges::for_each(drafts[i].files, add);
    for (const auto& [name, licence] : drafts[i].licences) add(licence);
  }
  constexpr std::size_t kHexDigits = 10;
  const std::uint64_t number =
      io::parse_number(io::hex(digest.finish()).substr(0, kHexDigits), 16).value_or(0);
  io::Version fields = drafts[0].shared->graph.release;
  fields.resize(3);
  return fmt::format("{}.{}", io::format_version(fields), number);
}

WheelFolder settle(const PreparedSet& set, WheelFolder folder, const WheelFiles& draft, std::string version) {
  const auto inside = [&](const std::string& path) { return io::relative_path(folder.name, path); };
  const std::vector<Item> items = list_items(draft);
  if (set.max_size) {
    for (const std::vector<std::size_t>& indices : divide(items, capacity_of(*set.max_size))) {
      folder.parts.emplace_back();
      for (const std::size_t index : indices) folder.parts.back().insert(inside(items[index].path));
    }
  } else {
    folder.parts.emplace_back();
    for (const Item& item : items) folder.parts.back().insert(inside(item.path));
  }
  for (const plan::Binary& binary : draft.shared->plan.binaries) {
    const scan::Node& node = draft.shared->graph.nodes[binary.node];
    const auto is_beside = [](const scan::Edge& edge) {
      return edge.target && edge.need.link == scan::Link::companion;
    };
    if (node.binary->is_program || std::ranges::any_of(node.edges, is_beside))
      folder.programs.push_back(inside(binary.path));
    if (!node.data.empty()) folder.data_owners.push_back(inside(binary.path));
  }
  folder.version = std::move(version);
  return folder;
}

Layout settle_layout(const PreparedSet& set) {
  Layout layout = set.layout;
  if (!layout.is_split() || std::ranges::none_of(set.inputs, &InputFiles::vendors_anything)) return layout;
  std::vector<WheelFiles> drafts = {draft_files(set, layout, layout.runtime, 0)};
  for (std::size_t i = 0; i < layout.devices.size(); ++i)
    drafts.push_back(draft_files(set, layout, layout.devices[i], i));
  std::vector<Item> items;
  for (const WheelFiles& draft : drafts) append(items, list_items(draft));
  if (set.max_size) refuse_too_large(std::move(items), *set.max_size);
  const std::string version = choose_version(set, drafts);
  layout.runtime = settle(set, layout.runtime, drafts[0], version);
  for (std::size_t i = 0; i < layout.devices.size(); ++i)
    layout.devices[i] = settle(set, layout.devices[i], drafts[i + 1], version);
  return layout;
}

std::vector<OwnPart> divide_main_wheel(const PreparedSet& set, const SetPlacement& placement,
                                       std::size_t input) {
  if (!set.layout.is_split() || !set.max_size) return {};
  const MainWheel draft =
      plan_main_wheel(set, set.inputs[input], placement.layout, placement.installs[0][input], {}, nullptr);
  return divide_own_files(*draft.plan.wheel, draft.contents.members, *set.max_size);
}

}  // namespace

SetPlacement place(const PreparedSet& set) {
  // Whatever a draft has to say is said again when the wheel is planned.
  const io::LogRedirection quiet([](io::LogLevel, const std::string&) {});
  SetPlacement placement{.layout = settle_layout(set)};
  for (std::size_t device = 0; device < set.layout.count_installs(); ++device)
    placement.installs.push_back(place_install(set, placement.layout, device));
  for (std::size_t input = 0; input < set.inputs.size(); ++input)
    placement.own_parts.push_back(divide_main_wheel(set, placement, input));
  return placement;
}

}  // namespace rocwheel::split
