#include "repair/shaking.hpp"

#include "audit/estimates.hpp"
#include "audit/judging_policy.hpp"
#include "formats/gpu/prune.hpp"
#include "io/log.hpp"
#include "repair/prepare.hpp"

namespace rocwheel::repair {
namespace {

audit::Saving measure_saving(const scan::Node& node, const shake::Cut& cut, bool dropped,
                             const gpu::Choices& gpus) {
  audit::Saving saving{.library = node.name, .dropped = dropped};
  const scan::DeviceCode& device = node.binary->device;
  for (const gpu::Bundle& bundle : device.listing.bundles) {
    if (!dropped && !cut.dead_bundles.contains(bundle.range.offset)) continue;
    for (const gpu::Entry& entry : bundle.entries)
      saving.device_size += gpu::is_kept(entry, gpus) ? bundle.stored_size(entry) : 0;
  }
  if (dropped) {
    saving.host_size = node.binary->source->size() - (device.section ? device.section->size() : 0);
    return saving;
  }
  saving.host_size =
      total_of(cut.erasure.code, &io::Range::size) + total_of(cut.erasure.data, &io::Range::size);
  saving.removed_exports = cut.erasure.removed_exports.size();
  saving.undecoded_functions = cut.undecoded_functions;
  saving.rules_off = cut.rules_off;
  saving.stays_whole = cut.stays_whole.value_or("");
  if (!cut.stays_whole) saving.keeps_exports = cut.keeps_exports.value_or("");
  return saving;
}

struct DataSize {
  std::uint64_t size = 0;
  scan::NodeId owner = 0;  ///< The first of the libraries that share it.
};

/// The vendored libraries' data files for those GPUs, by path.
std::map<std::string, DataSize> measure_data(const scan::Graph& graph, const gpu::Choices& gpus) {
  std::map<std::string, DataSize> sizes;
  for (const scan::Node& node : graph.nodes) {
    if (!node.is_vendored()) continue;
    for (const scan::DataFile& file : node.data_files()) {
      if (gpu::is_wanted(file.targets, gpus))
        sizes.try_emplace(file.path, DataSize{file.content->size(), node.id});
    }
  }
  return sizes;
}

/// The largest first.
std::vector<audit::Saving> list_savings(const scan::Graph& whole, const scan::Graph& shaken,
                                        const shake::Cuts& cuts, const gpu::Choices& gpus) {
  std::map<scan::NodeId, std::uint64_t> lost_data;
  auto remaining = measure_data(shaken, gpus);
  for (const auto& [path, file] : measure_data(whole, gpus))
    lost_data[file.owner] += file.size - std::min(file.size, remaining[path].size);
  std::vector<audit::Saving> savings;
  for (const scan::Node& node : whole.nodes) {
    if (!node.is_vendored()) continue;
    savings.push_back(
        measure_saving(node, *cuts.at(node.binary.get()), !shaken.nodes[node.id].shipped, gpus));
    savings.back().data_size = lost_data[node.id];
  }
  std::ranges::stable_sort(savings, std::greater(), &audit::Saving::total);
  return savings;
}

std::vector<scan::Manifest::Shaken> record_shaken(const scan::Graph& whole, const scan::Graph& shaken,
                                                  const shake::Cuts& cuts) {
  std::vector<scan::Manifest::Shaken> records;
  for (const scan::Node& node : whole.nodes) {
    if (!node.is_vendored()) continue;
    const bool is_dropped = !shaken.nodes[node.id].shipped;
    records.push_back({node.name, is_dropped, cuts.at(node.binary.get())->lost_names});
  }
  return records;
}

bool can_shake_or_note(const archive::Artifact& artifact, const scan::Graph& graph) {
  if (shake::can_shake(graph)) return true;
  io::log_note(fmt::format(
      "{}: its libraries are left whole, because --shake reads only ELF files for x86-64, and it is for {}",
      artifact.path, graph.architecture));
  return false;
}

shake::Request start_request(const RepairInputs& set) {
  shake::Request request{.kept_symbols = set[0]->policy->keep_symbols,
                         .jobs = set[0]->request.inputs.search.jobs};
  for (const RepairInput* input : set)
    request.inputs.push_back({input->artifact(), input->graph, *input->policy});
  return request;
}

shake::Shaken shake_and_warn(const shake::Request& request) {
  shake::Shaken shaken = shake::shake(request);
  for (const std::string& glob : shaken.unmatched)
    io::log_warning(fmt::format(
        "--keep-symbol {}: no shipped library exports such a name. C++ names are matched mangled", glob));
  return shaken;
}

std::uint64_t estimate_output(const archive::Artifact& artifact, const scan::Graph& graph,
                              const Preparation& settings) {
  std::map<scan::NodeId, io::SourcePtr> contents;
  for (const auto& [id, file] : prepare(graph, settings)) contents[id] = file.content;
  return audit::Estimator(artifact, settings.jobs).estimate(graph, settings.gpus, false, contents).total;
}

/// Why there is nothing to estimate; "" if there is.
std::string find_obstacle(const archive::Artifact& artifact, const std::optional<scan::Manifest>& manifest,
                          const audit::Report& report) {
  const auto is_vendored = [](const audit::Library& library) {
    return !library.is_own && library.action == policy::Action::vendor;
  };
  if (artifact.kind == archive::Kind::package) return "a system package cannot be repaired";
  if (manifest && manifest->set.is_companion) return "only the main wheel of its set shows what is used";
  const bool vendors = manifest ? !manifest->vendored.empty() || scan::heads_set(manifest)
                                : !report.host && std::ranges::any_of(report.libraries, is_vendored);
  return vendors ? "" : "a repair would vendor nothing, and an artifact's own files are not shaken";
}

audit::ShakingEstimate estimate(const RepairInput& input, const std::string& question, bool measures) {
  const scan::Graph& graph = input.graph;
  shake::Request request = start_request({&input});
  if (!question.empty()) {
    request.questions = {question};
    for (const scan::Node& node : graph.nodes) {
      if (policy::pattern_covers(question, node.name)) request.questions.push_back(node.label());
    }
  }
  const shake::Shaken shaken = shake_and_warn(request);
  const gpu::Choices& gpus = input.options.gpus;
  audit::ShakingEstimate result{.savings = list_savings(graph, shaken.graphs[0], shaken.cuts, gpus)};
  for (const std::string& name : request.questions) {
    if (result.chain.empty() && shaken.chains.contains(name)) result.chain = shaken.chains.at(name);
  }
  if (measures)
    result.size = estimate_output(input.artifact(), shaken.graphs[0],
                                  {.gpus = gpus, .jobs = request.jobs, .cuts = shaken.cuts});
  return result;
}

}  // namespace

RepairInputs shake_set(const RepairInputs& set, const archive::Cache* cache, std::deque<RepairInput>& store) {
  const RepairInput& first = *set[0];
  if (!first.policy->shake || !first.reason_to_copy.empty() ||
      !can_shake_or_note(first.artifact(), first.graph))
    return set;
  shake::Request request = start_request(set);
  request.cache = cache;
  shake::Shaken shaken = shake_and_warn(request);

  RepairInputs result;
  for (std::size_t i = 0; i < set.size(); ++i) {
    RepairInput& input = store.emplace_back(*set[i]);
    input.graph = std::move(shaken.graphs[i]);
    input.cuts = shaken.cuts;
    input.manifest.shaken = record_shaken(set[i]->graph, input.graph, shaken.cuts);
    input.savings = list_savings(set[i]->graph, input.graph, shaken.cuts, input.options.gpus);
    result.push_back(&input);
  }
  return result;
}

std::optional<audit::ShakingEstimate> estimate_shaking(const archive::Artifact& artifact,
                                                       const std::optional<scan::Manifest>& manifest,
                                                       const audit::Report& report,
                                                       const api::AuditRequest& request,
                                                       const gpu::GpuList& gpus, Rejoin rejoin) {
  const api::PolicyChoice& choice = request.inputs.policy;
  const bool is_asked = choice.shake && (request.estimate_sizes || !request.why_live.empty());
  if (!is_asked && (!request.in_depth || manifest)) return std::nullopt;
  const auto give_up = [&](const std::string& why) {
    if (is_asked)
      io::log_note(
          fmt::format("{}: what --shake would save is not estimated, because {}", artifact.path, why));
    return std::nullopt;
  };
  if (const std::string obstacle = find_obstacle(artifact, manifest, report); !obstacle.empty())
    return give_up(obstacle);

  // As a split is, it is taken apart even if its last repair had the same settings.
  api::RepairRequest repair{.inputs = request.inputs, .split = manifest && artifact.wheel};
  repair.checks.python = request.python;
  try {
    Original original(artifact.path, repair, gpus, rejoin);
    const RepairInput input = scan_and_select(repair, original, audit::load_judging_policy(manifest, choice));
    if (!input.reason_to_copy.empty()) return give_up(input.reason_to_copy);
    if (!shake::can_shake(input.graph)) return give_up("it reads only ELF files for x86-64");
    if (!scan::has_all_to_vendor(input.graph)) return give_up("this machine lacks a library");
    return estimate(input, request.why_live, is_asked && request.estimate_sizes);
  } catch (const InputError& error) {
    return give_up(fmt::format("a repair would stop: {}", error.what()));
  }
}

}  // namespace rocwheel::repair
