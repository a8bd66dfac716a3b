#include "sets/place/application.hpp"

#include <ranges>

#include "io/hash.hpp"
#include "sets/place/chooser.hpp"
#include "sets/place/device_files.hpp"

namespace rocwheel::sets {
namespace {

Device device_of(const PreparedSet& set, std::size_t install) {
  return set.layout.devices.empty() ? Device{} : set.layout.devices[install].device;
}

plan::Plan plan_install(const PreparedSet& set, const Installs& installs, std::size_t install,
                        const std::vector<ApplicationPart>& parts = {},
                        const std::vector<Stamp>& stamps = {}) {
  const PreparedInput& input = set.inputs[0];
  plan::Plan plan = plan::plan_output(input.planning(install), installs[install][0],
                                      {.guard = plan_guard(input, installs[install][0])});
  append(plan.generated, make_guard(set, installs[0][0], parts, stamps));
  return plan;
}

ApplicationArchive assemble_part(const PreparedSet& set, const plan::Plan& install,
                                 const ApplicationPart& part, scan::Manifest manifest,
                                 const Stamp& stamp = {}) {
  const PreparedInput& input = set.inputs[0];
  const auto holds = [&](const std::string& path) { return part.paths.contains(path); };
  plan::Plan plan = plan::select_paths(install, holds);
  plan.output_name.insert(input.artifact.name().size(), part.suffix);
  if (!stamp.path.empty()) plan.generated.push_back({stamp.path, stamp.digest});
  archive::Artifact artifact = input.artifact;
  std::erase_if(artifact.members, [&](const archive::Member& member) { return !holds(member.path); });
  const Strings gpus = manifest.gpus;
  archive::Contents contents = repair::assemble_output(
      {.artifact = artifact,
       .graph = input.graph,
       .plan = plan,
       .provenances = input.provenances,
       .files = input.files[part.install.value_or(0)],
       .edited = *set.edited,

       .metadata_folder = part.suffix.empty() ? "" : scan::add_on_folder(artifact, part.suffix.substr(1))},
      std::move(manifest));
  return {part, std::move(plan), std::move(contents), gpus};
}

/// Of a draft, whose guard does not know the stamps yet.
Stamp stamp_part(const PreparedSet& set, const Installs& installs, const ApplicationPart& part) {
  const archive::Artifact& artifact = set.inputs[0].artifact;
  const ApplicationArchive draft =
      assemble_part(set, plan_install(set, installs, part.install.value_or(0)), part, {});
  io::Digest digest;
  for (const archive::Member& member : draft.contents.members) {
    if (member.type == archive::Member::Type::folder) continue;
    digest.update(io::relative_path(artifact.top, member.path));
    digest.update(member.identity.empty() ? io::fingerprint(*member.content, 1) : member.identity);
  }
  return {draft.plan.output_name, scan::stamp_path(artifact, part.install.has_value(), part.number),
          io::hex(digest.finish()) + "\n"};
}

/// How a member counts towards the limit. Only a zip file's size can be known ahead. A tarball is taken to
/// pack a tenth worse, and every output is measured once it is written.
std::vector<Item> measure_members(const PreparedSet& set, const std::string& name,
                                  std::vector<archive::Member> members) {
  const bool is_folder = name == set.inputs[0].artifact.name();
  const bool is_packed = !is_folder && !io::lower(name).ends_with(".tar");
  std::vector<archive::Member*> to_pack;
  for (archive::Member& member : members) to_pack.push_back(&member);
  if (is_packed) set.packer->pack(to_pack);
  std::vector<Item> items;
  for (const archive::Member& member : members) {
    const std::uint64_t size = is_packed ? room_for(member) : member.content->size() + 4 * io::kKiB;
    items.push_back(
        {.path = member.path, .size = is_packed && !name.ends_with(".zip") ? size + size / 10 : size});
  }
  return items;
}

std::vector<ApplicationPart> divide_part(const PreparedSet& set, const plan::Plan& install,
                                         const ApplicationPart& whole) {
  if (!set.max_size) return {whole};
  std::vector<Item> items =
      measure_members(set, install.output_name, assemble_part(set, install, whole, {}).contents.members);
  // Any part may need all the licences.
  std::uint64_t capacity = capacity_of(*set.max_size);
  std::erase_if(items, [&](const Item& item) {
    if (!whole.paths.contains(item.path)) capacity -= std::min(capacity, item.size);
    return !whole.paths.contains(item.path);
  });
  std::vector<ApplicationPart> parts;
  for (const std::vector<std::size_t>& indices : divide(items, capacity)) {
    ApplicationPart part{name_of_part(whole.suffix, parts.size()), whole.install, {}, parts.size()};
    for (const std::size_t index : indices) part.paths.insert(items[index].path);
    parts.push_back(std::move(part));
  }
  return parts.empty() ? std::vector{whole} : parts;
}

}  // namespace

plan::Placement place_application(const PreparedSet& set, std::size_t install) {
  const PreparedInput& input = set.inputs[0];
  plan::Options options = input.origin.options;
  options.gpus = device_of(set, install).gpus;
  return plan::place({input.artifact, input.origin.original.declarations(), input.graph, input.policy,
                      input.compatibility, options, input.files[install]});
}

std::vector<ApplicationPart> divide_application(const PreparedSet& set, const Installs& installs) {
  const PreparedInput& input = set.inputs[0];
  std::vector<ApplicationPart> parts;
  for (std::size_t install = 0; install < installs.size(); ++install) {
    const plan::Plan plan = plan_install(set, installs, install);
    const InstallPaths paths = divide_paths(input.artifact, input.graph, plan);
    if (install == 0) append(parts, divide_part(set, plan, {"", std::nullopt, paths.base}));
    const std::string label = device_of(set, install).label;
    if (!paths.add_on.empty())
      append(parts,
             divide_part(set, plan, {label.empty() ? "-rocm" : "-rocm-" + label, install, paths.add_on}));
  }
  return parts;
}

std::vector<ApplicationArchive> plan_application(const PreparedSet& set, const Installs& installs,
                                                 const std::vector<ApplicationPart>& parts) {
  const PreparedInput& input = set.inputs[0];
  scan::Manifest base = input.manifest;
  for (const WheelFolder& folder : set.layout.devices)
    base.set.devices.push_back({folder.device.label, gpu::names_of(folder.device.gpus),
                                list_processors(folder.device, input.graph)});
  const Strings dependants = list_programs_needing(input.graph, find_add_on_files(input.graph));
  base.set.runs_alone = dependants.empty();

  std::vector<Stamp> stamps(parts.size());
  for (std::size_t i = 0; i < parts.size() && parts.size() > 1; ++i)
    stamps[i] = stamp_part(set, installs, parts[i]);
  const auto assemble = [&](std::size_t i, const scan::Manifest& manifest) {
    return assemble_part(set, plan_install(set, installs, parts[i].install.value_or(0), parts, stamps),
                         parts[i], manifest, stamps[i]);
  };
  std::vector<ApplicationArchive> others;
  for (std::size_t i = 1; i < parts.size(); ++i) {
    const Device device = parts[i].install ? device_of(set, *parts[i].install) : Device{};
    scan::Manifest manifest = set.start_manifest();
    manifest.gpus = gpu::names_of(device.gpus);
    manifest.set.is_companion = true;
    const ApplicationArchive& made = others.emplace_back(assemble(i, manifest));
    base.set.wheels.push_back({.file = made.plan.output_name,
                               .device = device.label,
                               .is_own = !parts[i].install,
                               .members = scan::digest_add_on(made.contents.members, input.artifact),
                               .stamp = stamps[i].digest});
  }

  std::vector archives = {assemble(0, base)};
  archives[0].set = base.set;
  if (!dependants.empty())
    archives[0].plan.notes.push_back(fmt::format(
        "{} links files of the add-ons, and does not start without one", io::abridge(dependants, 3)));
  for (ApplicationArchive& other : others) archives.push_back(std::move(other));
  return archives;
}

}  // namespace rocwheel::sets
