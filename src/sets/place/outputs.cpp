// Plans every output of a set.

#include "sets/place/folder_wheels.hpp"
#include "sets/place/main_wheel.hpp"
#include "sets/place/placement.hpp"

namespace rocwheel::sets {
namespace {

PlannedOutput plan_set_wheel(const RepairInput& input, const SetWheel& wheel) {
  api::Output summary = repair::start_summary(input, wheel.name.file_name(), wheel.manifest.gpus);
  summary.role = wheel.role;
  repair::describe(wheel.shared->graph, wheel.whole_plan(), wheel.ledger, summary);
  return {&input, std::move(summary), list_contents(wheel), wheel.identity()};
}

/// The projects that an index must have before it gets the main wheel: its own parts, and then the rest.
Strings list_projects(scan::Manifest::Set set) {
  std::ranges::stable_partition(set.wheels, &scan::Manifest::Set::Wheel::is_own);
  Strings projects;
  for (const scan::Manifest::Set::Wheel& wheel : set.wheels)
    projects.push_back(io::project_name(archive::parse_wheel_name(wheel.file).distribution));
  return projects;
}

PlannedOutputs plan_with_add_ons(const RepairInput& input, const PreparedSet& prepared,
                                 const SetPlacement& placement) {
  PlannedOutputs outputs;
  for (const ApplicationArchive& made :
       plan_application(prepared, placement.installs, placement.application)) {
    api::Output summary = repair::start_summary(input, made.plan.output_name, made.gpus);
    if (outputs.empty()) {
      summary = repair::summarise_main(input, made.plan);
      summary.role = made.set.wheels.empty() ? api::Role::whole : api::Role::main;
    } else {
      repair::describe(input.graph, made.plan, {}, summary);
      summary.role = made.part.number == 0 ? api::Role::device : api::Role::part;
    }
    outputs.push_back({&input, std::move(summary), made.contents, std::nullopt, made.set});
  }
  return outputs;
}

PlannedOutputs plan_main_outputs(const RepairInput& input, const PreparedSet& prepared,
                                 const SetPlacement& placement, std::size_t index) {
  const MainWheel main = plan_main_wheel(prepared, prepared.inputs[index], placement.layout,
                                         placement.installs[0][index], placement.own_parts[index]);
  api::Output summary = repair::summarise_main(input, main.plan);
  summary.projects = list_projects(main.set);
  if (main.selector) summary.projects.push_back(main.selector->project);
  if (!summary.projects.empty()) summary.role = api::Role::main;
  PlannedOutputs outputs = {{&input, std::move(summary), main.contents, main.plan.wheel, main.set}};
  for (const SetWheel& part : main.own_parts) outputs.push_back(plan_set_wheel(input, part));
  if (main.selector) {
    outputs.push_back(
        {&input, repair::start_summary(input, main.selector->file_name(), {}), main.selector->contents});
    outputs.back().summary.role = api::Role::selector;
  }
  return outputs;
}

PlannedOutputs plan_shared_outputs(const RepairInput& first, const PreparedSet& prepared,
                                   const SetPlacement& placement) {
  PlannedOutputs outputs;
  const auto add = [&](const WheelFolder& folder, std::size_t device) {
    if (folder.parts.empty()) return;
    const WheelFiles files =
        gather_files(prepared, folder, pool_files(prepared, folder, device, placement.installs[device]));
    for (const SetWheel& wheel : make_folder_wheels(prepared, placement.layout, folder, files))
      outputs.push_back(plan_set_wheel(first, wheel));
  };
  const Layout& layout = placement.layout;
  add(layout.runtime, 0);
  for (std::size_t i = 0; i < layout.devices.size(); ++i) add(layout.devices[i], i);
  return outputs;
}

}  // namespace

PlannedOutputs plan_outputs(const RepairInputs& set, const PreparedSet& prepared) {
  const SetPlacement placement = place(prepared);
  if (prepared.has_add_ons()) {
    PlannedOutputs outputs = plan_with_add_ons(*set[0], prepared, placement);
    repair::require_members(*set[0], placement.installs[0][0], outputs, {});
    return outputs;
  }
  const PlannedOutputs shared = plan_shared_outputs(*set[0], prepared, placement);
  PlannedOutputs outputs;
  for (std::size_t i = 0; i < set.size(); ++i) {
    const PlannedOutputs own = plan_main_outputs(*set[i], prepared, placement, i);
    repair::require_members(*set[i], placement.installs[0][i], own, shared);
    // The wheels of one project for several Pythons have one selector, whose name stands for its content.
    std::ranges::copy_if(own, std::back_inserter(outputs), [&](const PlannedOutput& output) {
      return output.summary.role != api::Role::selector ||
             std::ranges::none_of(outputs, [&](const PlannedOutput& other) {
               return other.summary.output == output.summary.output;
             });
    });
  }
  append(outputs, shared);
  return outputs;
}

}  // namespace rocwheel::sets
