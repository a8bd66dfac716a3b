#include "sets/place/main_wheel.hpp"

#include "sets/place/chooser.hpp"
#include "sets/place/device_files.hpp"

namespace rocwheel::sets {
namespace {

using SetRecord = scan::Manifest::Set;

SetRecord record_set(const PreparedSet& set, const PreparedInput& input, const Layout& layout,
                     const std::vector<OwnPart>& own_parts) {
  SetRecord record;
  record.devices = record_devices(layout, input.graph);
  for (const WheelFolder* folder : layout.folders()) {
    for (std::size_t part = 0; input.graph.vendors_anything() && part < folder->parts.size(); ++part)
      record.wheels.push_back(
          {.file = folder->wheel_name(part, set.platforms).file_name(), .device = folder->device.label});
  }
  for (const OwnPart& part : own_parts)
    record.wheels.push_back({.file = part.name.file_name(), .is_own = true});
  return record;
}

/// An extra for each device wheel, and one for all. Users know their GPU's name and may not know its
/// family's, so each GPU has an extra too, for the narrowest wheel that serves it.
std::map<std::string, Strings> list_extras(const Layout& layout, std::vector<SetRecord::Device> devices) {
  std::map<std::string, Strings> extras;
  for (std::size_t i = 0; i < devices.size(); ++i) {
    // One with no files has no wheel. Its extra stays, so that users' commands hold from release to release.
    const Strings pins = layout.devices[i].parts.empty() ? Strings{} : Strings{layout.devices[i].pin()};
    append(extras[extra_of(devices[i].label)], pins);
    append(extras[extra_of("all")], pins);
  }
  std::ranges::stable_sort(devices, {}, [](const SetRecord::Device& device) { return device.gpus.size(); });
  for (const SetRecord::Device& device : devices) {
    for (const std::string& gpu : device.gpus)
      extras.emplace(extra_of(gpu), extras.at(extra_of(device.label)));
  }
  return extras;
}

plan::SetLinks link_to_set(const PreparedInput& input, const Layout& layout, const SetRecord& record,
                           const std::vector<OwnPart>& own_parts) {
  plan::SetLinks links{
      .extras = list_extras(layout, record.devices),
      .has_chooser = !record.wheels.empty(),
      .has_several_devices = layout.devices.size() > 1 && !find_device_files(input.graph).empty(),
      .is_pruned = !input.manifest.gpus.empty()};
  if (input.graph.vendors_anything() && !layout.runtime.parts.empty())
    links.requirements.push_back(layout.runtime.pin());
  for (const OwnPart& part : own_parts) links.requirements.push_back(part.pin());
  return links;
}

}  // namespace

MainWheel plan_main_wheel(const PreparedSet& set, const PreparedInput& input, const Layout& layout,
                          const plan::Placement& placement, const std::vector<OwnPart>& own_parts) {
  scan::Manifest manifest = input.manifest;
  manifest.set = record_set(set, input, layout, own_parts);
  const std::optional<Selector> selector = set.offers_selector ? make_selector(input, layout) : std::nullopt;
  plan::SetLinks links = link_to_set(input, layout, manifest.set, own_parts);
  if (set.offers_selector) links.extras[extra_of("auto")] = selector ? Strings{selector->pin()} : Strings{};
  plan::Plan install = plan::plan_output(input.planning(0), placement, links);
  forward_to_parts(input, own_parts, install);
  MainWheel main{
      .plan = plan::select_paths(install, [&](const std::string& path) { return !layout.holds(path); }),
      .set = manifest.set,
      .selector = selector};
  check_windows_programs(layout, input.graph, install);

  const auto has_wheel = [](const WheelFolder* folder) { return !folder->parts.empty(); };
  const Strings folders = list_where(layout.folders(), has_wheel, &WheelFolder::name);
  repair::Modules support =
      repair::make_support({input.artifact, input.graph, input.policy, install}, manifest.gpus, folders);
  if (links.has_chooser)
    support.merge(make_chooser({input.artifact, input.graph, install, layout, own_parts}));
  main.contents =
      repair::assemble_output(input.materials(main.plan, *set.edited, support), std::move(manifest));
  if (!set.max_size) return main;

  std::vector<archive::Member>& members = main.contents.members;
  set.packer->pack(members);
  for (const OwnPart& part : own_parts) {
    main.own_parts.push_back(make_own_wheel(set, part, *main.plan.wheel, members));
    std::erase_if(members, [&](const archive::Member& member) { return part.paths.contains(member.path); });
  }
  return main;
}

std::vector<OwnPart> divide_main_wheel(const PreparedSet& set, const PreparedInput& input,
                                       const Layout& layout, const plan::Placement& placement) {
  if (!set.max_size) return {};
  const auto divide_draft = [&](const std::vector<OwnPart>& parts) {
    const MainWheel draft = plan_main_wheel(set, input, layout, placement, parts);
    return divide_own_files(set, input, *draft.plan.wheel, draft.contents.members);
  };
  std::vector<OwnPart> parts = divide_draft({});
  if (parts.empty()) return parts;
  // To have parts takes room too, for their pins and for the code that checks them at import.
  for (OwnPart& part : parts) part.paths.clear();
  return divide_draft(parts);
}

}  // namespace rocwheel::sets
