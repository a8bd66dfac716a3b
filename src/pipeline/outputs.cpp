#include "outputs.hpp"

#include "io/project_name.hpp"
#include "rocwheel/io/path.hpp"
#include "split/folder_wheels.hpp"
#include "split/main_wheel.hpp"

namespace rocwheel::pipeline {
namespace {

report::Repair start_summary(const Subject& subject, const std::string& file, const Strings& gpus) {
  return {.input = subject.artifact().path,
          .output = io::join_path(subject.output_folder(), file),
          .policy = subject.policy->name,
          .gpus = gpus};
}

report::Role role_of(const split::SetWheel& wheel) {
  if (wheel.kind == split::SetWheel::Kind::part) return report::Role::part;
  return wheel.kind == split::SetWheel::Kind::runtime ? report::Role::runtime : report::Role::device;
}

Output plan_set_wheel(const Subject& subject, const split::SetWheel& wheel) {
  report::Repair summary = start_summary(subject, wheel.name.file_name(), wheel.manifest.gpus);
  summary.role = role_of(wheel);
  report::describe(wheel.shared->graph, wheel.whole_plan(), wheel.ledger, summary);
  return {&subject, std::move(summary), split::list_contents(wheel), wheel.identity()};
}

/// The projects that an index must have before it gets the main wheel: its own parts, and then the rest.
Strings list_projects(bundle::Manifest::Set set) {
  std::ranges::stable_partition(set.wheels, &bundle::Manifest::Set::Wheel::is_own);
  Strings projects;
  for (const bundle::Manifest::Set::Wheel& wheel : set.wheels)
    projects.push_back(io::project_name(archive::parse_wheel_name(wheel.file).distribution));
  return projects;
}

/// The newest version of glibc's symbols that a shipped file uses; "" if none does.
std::string find_glibc(const scan::Graph& graph) {
  constexpr std::string_view kPrefix = "GLIBC_";
  io::Version newest;
  for (const auto& [library, versions] : scan::assess(graph).versions) {
    for (const std::string& version : versions) {
      if (version.starts_with(kPrefix))
        newest = std::max(newest, io::parse_version(version.substr(kPrefix.size())));
    }
  }
  return io::format_version(newest);
}

/// Logs the plan's warnings and notes.
report::Repair summarise_main(const Subject& subject, const plan::Plan& plan) {
  for (const std::string& warning : plan.warnings)
    io::log_warning(io::printable(subject.artifact().path + ": " + warning));
  for (const std::string& note : plan.notes) io::log_note(io::printable(note));
  report::Repair summary = start_summary(subject, plan.output_name, subject.manifest.gpus);
  report::describe(subject.graph, plan, {}, summary);
  summary.savings = subject.savings;
  if (!plan.wheel) summary.glibc = find_glibc(subject.graph);
  return summary;
}

Outputs plan_with_add_ons(const Subject& subject, const split::PreparedSet& prepared,
                          const split::SetPlacement& placement) {
  Outputs outputs;
  for (const split::ApplicationArchive& made :
       split::plan_application(prepared, placement.installs, placement.application)) {
    report::Repair summary = start_summary(subject, made.plan.output_name, made.gpus);
    if (outputs.empty()) {
      summary = summarise_main(subject, made.plan);
      summary.role = made.set.wheels.empty() ? report::Role::whole : report::Role::main;
    } else {
      report::describe(subject.graph, made.plan, {}, summary);
      summary.role = made.part.number == 0 ? report::Role::device : report::Role::part;
    }
    outputs.push_back({&subject, std::move(summary), made.contents, std::nullopt, made.set});
  }
  return outputs;
}

Outputs plan_main_outputs(const Subject& subject, const split::PreparedSet& prepared,
                          const split::SetPlacement& placement, std::size_t index) {
  const split::InputFiles& input = prepared.inputs[index];
  const split::MainWheel main = split::plan_main_wheel(
      prepared, input, placement.layout, placement.installs[0][index], placement.own_parts[index]);
  report::Repair summary = summarise_main(subject, main.plan);
  summary.projects = list_projects(main.set);
  if (main.selector) summary.projects.push_back(main.selector->project);
  if (!summary.projects.empty()) summary.role = report::Role::main;
  Outputs outputs = {{&subject, std::move(summary), main.contents, main.plan.wheel, main.set}};
  for (const split::SetWheel& part : main.own_parts) outputs.push_back(plan_set_wheel(subject, part));
  if (main.selector) {
    outputs.push_back(
        {&subject, start_summary(subject, main.selector->file_name(), {}), main.selector->contents});
    outputs.back().summary.role = report::Role::selector;
  }
  return outputs;
}

Outputs plan_shared_outputs(const Subject& first, const split::PreparedSet& prepared,
                            const split::SetPlacement& placement) {
  Outputs outputs;
  const auto add = [&](const split::WheelFolder& folder, std::size_t device) {
    if (folder.parts.empty()) return;
    const split::WheelFiles files = split::gather_files(
        prepared, folder, split::pool_files(prepared, folder, device, placement.installs[device]));
    for (const split::SetWheel& wheel : split::make_folder_wheels(prepared, placement.layout, folder, files))
      outputs.push_back(plan_set_wheel(first, wheel));
  };
  const split::Layout& layout = placement.layout;
  add(layout.runtime, 0);
  for (std::size_t i = 0; i < layout.devices.size(); ++i) add(layout.devices[i], i);
  return outputs;
}

void require_members(const Subject& subject, const plan::Placement& placement, const Outputs& own,
                     const Outputs& shared) {
  std::vector<archive::Member> members;
  for (const Outputs* outputs : {&own, &shared}) {
    for (const Output& output : *outputs) {
      if (output.contents) append(members, output.contents->members);
    }
  }
  stop_on_errors(subject.artifact().path, audit::find_missing_members(*subject.policy, members));
  Strings installed;
  for (const archive::Member& member : members)
    append(installed, {member.path, subject.artifact().installed_path(member.path)});
  stop_on_errors(subject.artifact().path,
                 audit::find_missing_paths(*subject.policy, placement.variables, installed));
}

}  // namespace

Outputs plan_outputs(const Subjects& set, const split::PreparedSet& prepared,
                     const split::SetPlacement& placement) {
  if (prepared.has_add_ons()) {
    Outputs outputs = plan_with_add_ons(*set[0], prepared, placement);
    require_members(*set[0], placement.installs[0][0], outputs, {});
    return outputs;
  }
  const Outputs shared = plan_shared_outputs(*set[0], prepared, placement);
  Outputs outputs;
  for (std::size_t i = 0; i < set.size(); ++i) {
    const Outputs own = plan_main_outputs(*set[i], prepared, placement, i);
    require_members(*set[i], placement.installs[0][i], own, shared);
    // The wheels of one project for several Pythons have one selector, whose name stands for its content.
    std::ranges::copy_if(own, std::back_inserter(outputs), [&](const Output& output) {
      return output.summary.role != report::Role::selector ||
             std::ranges::none_of(
                 outputs, [&](const Output& other) { return other.summary.output == output.summary.output; });
    });
  }
  append(outputs, shared);
  return outputs;
}

Output plan_copy(const Subject& subject) {
  report::Repair summary =
      start_summary(subject, io::file_name(subject.artifact().path), subject.manifest.gpus);
  summary.note = subject.reason_to_copy;
  return {&subject, std::move(summary)};
}

}  // namespace rocwheel::pipeline
