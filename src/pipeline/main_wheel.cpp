#include "main_wheel.hpp"

#include <set>

#include "bundle/metadata.hpp"
#include "rocwheel/io/path.hpp"
#include "split/own_parts.hpp"
#include "split/packing.hpp"

namespace rocwheel::pipeline {
namespace {

class MainWheel {
 public:
  MainWheel(Variant& variant, const split::Layout& layout, const split::RuntimeWheels& wheels)
      : variant_(variant), layout_(layout), wheels_(wheels), whole_(variant.plan) {
    if (wheels.homes.empty()) return;
    variant.plan = split::keep_paths(whole_, [&](const std::string& path) { return !layout.holds(path); });
    variant.manifest.added.push_back(chooser_path());
    require_runtime();
    offer_devices();
    offer_single_gpus();
  }

  /// Sets `own_parts`, if the wheel is too large without.
  archive::Contents assemble_within(const std::optional<std::uint64_t>& limit) {
    archive::Contents contents = assemble_all();
    if (!limit || !variant_.plan.wheel) return contents;
    std::vector<archive::Member*> members;
    for (archive::Member& member : contents.members) members.push_back(&member);
    const api::RepairRequest& request = variant_.request;
    split::pack(members, {.level = request.compression_level, .jobs = request.inputs.search.jobs},
                request.inputs.search.limits);
    own_parts_ = split::make_own_parts(*variant_.plan.wheel, contents.members,
                                       start_companion_manifest(variant_), *limit);
    return own_parts_.empty() ? contents : assemble_without_parts();
  }

  [[nodiscard]] const std::vector<split::Companion>& own_parts() const { return own_parts_; }

  /// The projects that an index must have before it gets the main wheel.
  [[nodiscard]] Strings list_projects() const {
    Strings projects;
    for (const split::Companion& part : own_parts_) projects.push_back(part.project);
    for (const split::Parts& parts : wheels_.homes) {
      for (const split::Companion& part : parts) projects.push_back(part.project);
    }
    return projects;
  }

 private:
  [[nodiscard]] std::string chooser_path() const { return whole_.loader.first_imports.at(0) + ".py"; }

  void list_wheels(const split::Parts& parts, const std::string& device) {
    for (const split::Companion& part : parts)
      variant_.manifest.set.wheels.push_back({.file = part.name.file_name(), .device = device});
  }

  void require_runtime() {
    variant_.plan.requirements.push_back(wheels_.homes[0][0].pin());
    list_wheels(wheels_.homes[0], "");
  }

  void offer_devices() {
    for (std::size_t i = 0; i < layout_.devices.size(); ++i) {
      const split::Device& device = layout_.devices[i].device;
      const split::Parts& parts = wheels_.homes[i + 1];
      variant_.plan.extras[split::extra_of(device.label)].push_back(parts[0].pin());
      variant_.plan.extras[split::extra_of("all")].push_back(parts[0].pin());
      list_wheels(parts, device.label);
      variant_.manifest.set.devices.push_back({.label = device.label,
                                               .gfx = parts[0].manifest.gpus,
                                               .gpus = split::list_served(device, variant_.graph)});
    }
  }

  /// Users know their GPU's name, and may not know its family's. Each gets the narrowest wheel that serves
  /// it.
  void offer_single_gpus() {
    using Device = bundle::Manifest::Set::Device;
    std::vector<Device> devices = variant_.manifest.set.devices;
    std::ranges::stable_sort(devices, {}, [](const Device& device) { return device.gpus.size(); });
    std::map<std::string, Strings>& extras = variant_.plan.extras;
    std::set<std::string> offered;
    for (const Device& device : devices) offered.insert(device.label);
    for (const Device& device : devices) {
      for (const std::string& gpu : device.gpus) {
        if (!offered.insert(gpu).second) continue;
        extras[split::extra_of(gpu)].push_back(extras.at(split::extra_of(device.label)).back());
      }
    }
  }

  [[nodiscard]] archive::Contents assemble_all() const {
    std::vector<archive::Member> elsewhere;
    for (const split::Parts& parts : wheels_.homes) {
      for (const split::Companion& part : parts) append(elsewhere, part.files);
    }
    archive::Contents contents = assemble(variant_, std::move(elsewhere));
    if (wheels_.homes.empty()) return contents;
    const std::string text = split::make_chooser({.artifact = variant_.input.artifact(),
                                                  .graph = variant_.graph,
                                                  .plan = whole_,
                                                  .layout = layout_,
                                                  .wheels = wheels_,
                                                  .own_parts = own_parts_});
    contents.members.insert(contents.members.begin(), {chooser_path(), io::from_bytes(chooser_path(), text)});
    return contents;
  }

  archive::Contents assemble_without_parts() {
    std::set<std::string> moved;
    for (const split::Companion& part : own_parts_) {
      variant_.plan.requirements.push_back(part.pin());
      variant_.manifest.set.wheels.push_back({.file = part.name.file_name(), .is_own = true});
      for (const archive::Member& file : part.files)
        moved.insert(bundle::restated_path(file.path, part.wheel(), *variant_.plan.wheel));
    }
    archive::Contents contents = assemble_all();
    std::erase_if(contents.members,
                  [&](const archive::Member& member) { return moved.contains(member.path); });
    return contents;
  }

  Variant& variant_;
  const split::Layout& layout_;
  const split::RuntimeWheels& wheels_;
  plan::Plan whole_;
  std::vector<split::Companion> own_parts_;
};

}  // namespace

bundle::Manifest start_companion_manifest(const Variant& variant) {
  return {.rocwheel = variant.manifest.rocwheel,
          .policy = {.name = variant.manifest.policy.name, .base = variant.manifest.policy.base}};
}

Output make_companion_output(std::shared_ptr<const Variant> variant, const split::Companion& companion,
                             const std::shared_ptr<const split::Stock>& stock, const std::string& folder) {
  report::Repair summary{.input = variant->input.artifact().path,
                         .output = io::join_path(folder, companion.name.file_name()),
                         .policy = variant->policy.name,
                         .gpus = companion.manifest.gpus,
                         .role = report::Role::part};
  plan::Plan plan = companion.plan;
  plan.wheel = companion.wheel();
  plan.requirements = companion.requirements;
  report::describe(stock->graph, plan, {}, summary);
  const auto make_sbom = [plan, stock](const archive::Ledger& written) {
    const archive::Artifact artifact{.kind = archive::Kind::wheel, .wheel = plan.wheel};
    return report::make_sbom(artifact, stock->graph, plan, stock->provenances, written,
                             std::string(api::version()));
  };
  return {std::move(variant), std::move(summary), split::list_contents(companion, make_sbom)};
}

Outputs make_main_outputs(const std::shared_ptr<Variant>& variant, const split::Layout& layout,
                          const split::RuntimeWheels& wheels, const std::string& folder) {
  MainWheel wheel(*variant, layout, wheels);
  Outputs outputs;
  outputs.push_back(make_output(variant, folder, wheel.assemble_within(variant->policy.max_size)));
  report::Repair& summary = outputs[0].summary;
  summary.projects = wheel.list_projects();
  if (!summary.projects.empty()) summary.role = report::Role::main;
  const auto no_libraries = std::make_shared<const split::Stock>();
  for (const split::Companion& part : wheel.own_parts())
    outputs.push_back(make_companion_output(variant, part, no_libraries, folder));
  return outputs;
}

}  // namespace rocwheel::pipeline
