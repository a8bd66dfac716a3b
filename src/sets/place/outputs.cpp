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

/// Refuses vendored files that fit no wheel, and advises a limit that the main wheels can meet too.
void check_shared_files_fit(const PreparedSet& set, const Layout& layout,
                            const std::vector<plan::Placement>& placements, const std::vector<Item>& items) {
  if (!set.max_size || least_limit_for(items) <= *set.max_size) return;
  std::uint64_t least = 0;
  for (std::size_t i = 0; i < set.inputs.size(); ++i) {
    const MainWheel draft = plan_main_wheel(set, set.inputs[i], layout, placements[i], {});
    least =
        std::max(least, least_limit_for_own_files(set.inputs[i], *draft.plan.wheel, draft.contents.members));
  }
  refuse_too_large(items, *set.max_size, least);
}

}  // namespace

PlannedOutputs plan_outputs(const RepairInputs& set, const PreparedSet& prepared) {
  if (prepared.has_add_ons()) return plan_application(prepared);
  std::vector<Item> items;
  const Layout layout = place_folders(prepared, items);
  const std::vector<plan::Placement> placements = place_install(prepared, layout, 0);
  check_shared_files_fit(prepared, layout, placements, items);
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
