// Plans every output of a set.

#include "sets/place/application.hpp"
#include "sets/place/folder_wheels.hpp"
#include "sets/place/main_wheel.hpp"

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

PlannedOutputs plan_main_outputs(const RepairInput& input, const MainWheel& main) {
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

}  // namespace

PlannedOutputs plan_outputs(const RepairInputs& set, const PreparedSet& prepared) {
  if (prepared.has_add_ons()) return plan_application(prepared);
  const Layout layout = place_folders(prepared);
  const std::vector<plan::Placement> placements = place_install(prepared, layout, 0);
  std::vector<std::vector<OwnPart>> own_parts;
  for (std::size_t i = 0; i < set.size(); ++i)
    own_parts.push_back(divide_main_wheel(prepared, prepared.inputs[i], layout, placements[i]));

  PlannedOutputs shared;
  for (const SetWheel& wheel : make_shared_wheels(prepared, layout))
    shared.push_back(plan_set_wheel(*set[0], wheel));
  PlannedOutputs outputs;
  for (std::size_t i = 0; i < set.size(); ++i) {
    const MainWheel main = plan_main_wheel(prepared, prepared.inputs[i], layout, placements[i], own_parts[i]);
    const PlannedOutputs own = plan_main_outputs(*set[i], main);
    repair::require_members(*set[i], placements[i], own, shared);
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
