#include "sets/place/application.hpp"

#include "io/hash.hpp"
#include "sets/place/chooser.hpp"
#include "sets/place/device_files.hpp"

namespace rocwheel::sets {
namespace {

/// How a member counts towards the limit. Only a zip file's size can be known ahead. A tarball is taken to
/// pack a tenth worse, and every output is measured once it is written.
std::vector<Item> measure_members(const PreparedSet& set, const std::string& name,
                                  std::vector<archive::Member> members) {
  const bool is_folder = name == set.inputs[0].artifact.name();
  const bool is_packed = !is_folder && !io::lower(name).ends_with(".tar");
  if (is_packed) set.packer->pack(members);
  std::vector<Item> items;
  for (const archive::Member& member : members) {
    const std::uint64_t size = is_packed ? room_for(member) : member.content->size() + 4 * io::kKiB;
    items.push_back(
        {.path = member.path, .size = is_packed && !name.ends_with(".zip") ? size + size / 10 : size});
  }
  return items;
}

class Application {
 public:
  explicit Application(const PreparedSet& set) : set_(set), input_(set.inputs[0]) {
    for (std::size_t install = 0; install < set.layout.count_installs(); ++install)
      placements_.push_back(place_install(install));
    for (std::size_t install = 0; install < placements_.size(); ++install) divide_install(install);
    stamps_.resize(parts_.size());
    for (std::size_t i = 0; i < parts_.size() && parts_.size() > 1; ++i) stamps_[i] = stamp_part(parts_[i]);
  }

  [[nodiscard]] PlannedOutputs list_outputs() const {
    scan::Manifest base = input_.manifest;
    base.set.devices = record_devices(set_.layout, input_.graph);
    PlannedOutputs outputs;
    for (std::size_t i = 1; i < parts_.size(); ++i) outputs.push_back(plan_companion(i, base.set));
    outputs.insert(outputs.begin(), plan_base(std::move(base)));
    repair::require_members(input_.origin, placements_[0], outputs);
    return outputs;
  }

 private:
  struct Assembled {
    plan::Plan plan;  ///< With its own name and files alone.
    archive::Contents contents;
  };

  [[nodiscard]] Device device_of(std::size_t install) const {
    return set_.layout.devices.empty() ? Device{} : set_.layout.devices[install].device;
  }

  /// Where the files of one install go, with the data of its GPUs alone.
  [[nodiscard]] plan::Placement place_install(std::size_t install) const {
    plan::Options options = input_.origin.options;
    options.gpus = device_of(install).gpus;
    return plan::place({input_.artifact, input_.origin.original.declarations(), input_.graph, input_.policy,
                        input_.compatibility, options, input_.files[install]});
  }

  [[nodiscard]] plan::Plan plan_install(std::size_t install, const std::vector<ApplicationPart>& parts = {},
                                        const std::vector<Stamp>& stamps = {}) const {
    const plan::Placement& placement = placements_[install];
    plan::Plan plan =
        plan::plan_output(input_.planning(install), placement, {.guard = plan_guard(input_, placement)});
    append(plan.generated, make_guard(set_, placements_[0], parts, stamps));
    return plan;
  }

  [[nodiscard]] Assembled assemble_part(const plan::Plan& install, const ApplicationPart& part,
                                        scan::Manifest manifest = {}, const Stamp& stamp = {}) const {
    const auto holds = [&](const std::string& path) { return part.paths.contains(path); };
    plan::Plan plan = plan::select_paths(install, holds);
    plan.output_name.insert(input_.artifact.name().size(), part.suffix);
    if (!stamp.path.empty()) plan.generated.push_back({stamp.path, stamp.digest});
    archive::Artifact artifact = input_.artifact;
    std::erase_if(artifact.members, [&](const archive::Member& member) { return !holds(member.path); });
    archive::Contents contents = repair::assemble_output(
        {.artifact = artifact,
         .graph = input_.graph,
         .plan = plan,
         .provenances = input_.provenances,
         .files = input_.files[part.install.value_or(0)],
         .edited = *set_.edited,
         .metadata_folder = part.suffix.empty() ? "" : scan::add_on_folder(artifact, part.suffix.substr(1))},
        std::move(manifest));
    return {std::move(plan), std::move(contents)};
  }

  [[nodiscard]] std::vector<ApplicationPart> divide_part(const plan::Plan& install,
                                                         const ApplicationPart& whole) const {
    if (!set_.max_size) return {whole};
    std::vector<Item> items =
        measure_members(set_, install.output_name, assemble_part(install, whole).contents.members);
    // Any part may need all the licences.
    std::uint64_t capacity = capacity_of(*set_.max_size);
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

  void divide_install(std::size_t install) {
    const plan::Plan plan = plan_install(install);
    const InstallPaths paths = divide_paths(input_.artifact, input_.graph, plan);
    if (install == 0) append(parts_, divide_part(plan, {"", std::nullopt, paths.base}));
    const std::string label = device_of(install).label;
    if (!paths.add_on.empty())
      append(parts_, divide_part(plan, {label.empty() ? "-rocm" : "-rocm-" + label, install, paths.add_on}));
  }

  /// Of a draft, whose guard does not know the stamps yet.
  [[nodiscard]] Stamp stamp_part(const ApplicationPart& part) const {
    const archive::Artifact& artifact = input_.artifact;
    const Assembled draft = assemble_part(plan_install(part.install.value_or(0)), part);
    io::Digest digest;
    for (const archive::Member& member : draft.contents.members) {
      if (member.type == archive::Member::Type::folder) continue;
      digest.update(io::relative_path(artifact.top, member.path));
      digest.update(member.identity.empty() ? io::fingerprint(*member.content, 1) : member.identity);
    }
    return {draft.plan.output_name, scan::stamp_path(artifact, part.install.has_value(), part.number),
            io::hex(digest.finish()) + "\n"};
  }

  [[nodiscard]] Assembled assemble_stamped(std::size_t index, const scan::Manifest& manifest) const {
    const ApplicationPart& part = parts_[index];
    return assemble_part(plan_install(part.install.value_or(0), parts_, stamps_), part, manifest,
                         stamps_[index]);
  }

  /// Any part but the base's first. It is added to `record`.
  PlannedOutput plan_companion(std::size_t index, scan::Manifest::Set& record) const {
    const ApplicationPart& part = parts_[index];
    const Device device = part.install ? device_of(*part.install) : Device{};
    scan::Manifest manifest = set_.start_manifest();
    manifest.gpus = gpu::names_of(device.gpus);
    manifest.set.is_companion = true;
    const Assembled made = assemble_stamped(index, manifest);
    record.wheels.push_back({.file = made.plan.output_name,
                             .device = device.label,
                             .is_own = !part.install,
                             .members = scan::digest_add_on(made.contents.members, input_.artifact),
                             .stamp = stamps_[index].digest});
    api::Output summary = repair::start_summary(input_.origin, made.plan.output_name, manifest.gpus);
    repair::describe(input_.graph, made.plan, {}, summary);
    summary.role = part.number == 0 ? api::Role::device : api::Role::part;
    return {&input_.origin, std::move(summary), made.contents};
  }

  [[nodiscard]] PlannedOutput plan_base(scan::Manifest manifest) const {
    const Strings dependants = list_programs_needing(input_.graph, find_add_on_files(input_.graph));
    manifest.set.runs_alone = dependants.empty();
    Assembled made = assemble_stamped(0, manifest);
    if (!dependants.empty())
      made.plan.notes.push_back(fmt::format("{} links files of the add-ons, and does not start without one",
                                            io::abridge(dependants, 3)));
    api::Output summary = repair::summarise_main(input_.origin, made.plan);
    summary.role = manifest.set.wheels.empty() ? api::Role::whole : api::Role::main;
    return {&input_.origin, std::move(summary), made.contents, std::nullopt, manifest.set};
  }

  const PreparedSet& set_;
  const PreparedInput& input_;
  std::vector<plan::Placement> placements_;  ///< By install.
  std::vector<ApplicationPart> parts_;       ///< The base's first part comes first.
  std::vector<Stamp> stamps_;                ///< One for each part.
};

}  // namespace

PlannedOutputs plan_application(const PreparedSet& set) { return Application(set).list_outputs(); }

}  // namespace rocwheel::sets
