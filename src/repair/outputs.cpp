#include "repair/outputs.hpp"

#include "io/log.hpp"

namespace rocwheel::repair {
namespace {

void warn_of_missing_licences(const RepairInput& input, const scan::Provenances& provenances) {
  const policy::Code& code = policy::code::kMissingLicence;
  Strings names;
  for (const auto& [id, provenance] : provenances) {
    const scan::Node& node = input.graph.nodes[id];
    const bool is_covered =
        !provenance.licence_texts.empty() || !node.companion_path.empty();  // As its library is.
    if (input.policy->silences(code.name, node.name)) continue;
    if (!is_covered) names.push_back(node.name);
    for (const std::string& text : provenance.absent_texts)
      names.push_back(fmt::format("{} ({})", node.name, text));
  }
  if (names.empty()) return;
  io::log_warning(audit::Finding{
      code, names[0], "no licence text was found for " + io::abridge(names, 5),
      "Put each in share/doc/<stem>/ beside the library's lib/ folder, or ship it with --add-data"}
                      .text());
}

scan::Provenances trace_provenance(const RepairInput& input) {
  scan::Provenances provenances = scan::trace_provenance(input.graph);
  for (const scan::Node& node : input.graph.nodes) {
    if (!node.shipped || node.location.space != scan::Space::stash) continue;
    const Stash::Record* record = input.original.earlier_record(node);
    provenances[node.id] = record != nullptr ? record->provenance : scan::Provenance{};
  }
  warn_of_missing_licences(input, provenances);
  return provenances;
}

std::map<scan::NodeId, std::string> list_earlier_seeds(const RepairInput& input) {
  std::map<scan::NodeId, std::string> seeds;
  for (const scan::Node& node : input.graph.nodes) {
    const Stash::Record* record = input.original.earlier_record(node);
    if (record != nullptr && !record->fingerprint.empty()) seeds[node.id] = record->fingerprint;
  }
  return seeds;
}

}  // namespace

PreparedInput::PreparedInput(const RepairInput& from, PreparedByDevice prepared)
    : origin(from),
      compatibility(scan::assess(graph)),
      provenances(trace_provenance(from)),
      files(std::move(prepared)) {}

PlannedOutput plan_whole(const RepairInput& input, Preparation settings) {
  settings.earlier_seeds = list_earlier_seeds(input);
  const PreparedInput prepared(input, {prepare(input.graph, settings)});
  const plan::Placement placement = plan::place(prepared.planning(0));
  const plan::Plan plan =
      plan::plan_output(prepared.planning(0), placement, {.is_pruned = !input.manifest.gpus.empty()});
  EditedFiles edited;
  const Materials materials = prepared.materials(
      plan, edited, make_support({input.artifact(), input.graph, *input.policy, plan}, input.manifest.gpus));
  PlannedOutput output{&input, summarise_main(input, plan), assemble_output(materials, input.manifest),
                       plan.wheel};
  require_members(input, placement, {output});
  return output;
}

PlannedOutput plan_copy(const RepairInput& input) {
  api::Output summary = start_summary(input, io::file_name(input.artifact().path), input.manifest.gpus);
  summary.note = input.reason_to_copy;
  return {&input, std::move(summary)};
}

void require_members(const RepairInput& input, const plan::Placement& placement, const PlannedOutputs& own,
                     const PlannedOutputs& shared) {
  std::vector<archive::Member> members;
  for (const PlannedOutputs* outputs : {&own, &shared}) {
    for (const PlannedOutput& output : *outputs) {
      if (output.contents) append(members, output.contents->members);
    }
  }
  stop_on_errors(input.artifact().path, audit::find_missing_members(*input.policy, members));
  Strings installed;
  for (const archive::Member& member : members)
    append(installed, {member.path, input.artifact().installed_path(member.path)});
  stop_on_errors(input.artifact().path,
                 audit::find_missing_paths(*input.policy, placement.variables, installed));
}

}  // namespace rocwheel::repair
