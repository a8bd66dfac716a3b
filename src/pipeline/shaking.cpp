#include "shaking.hpp"

#include "bundle/prepare.hpp"
#include "estimates.hpp"
#include "rocwheel/gpu/prune.hpp"

namespace rocwheel::pipeline {
namespace {

audit::Saving measure_saving(const scan::Node& node, const shake::Cut& cut, bool dropped,
                             const gpu::Choices& gpus) {
  audit::Saving saving{.library = node.name, .dropped = dropped};
  const scan::DeviceCode& device = node.binary->device;
  for (const gpu::Bundle& bundle : device.listing.bundles) {
    if (!dropped && !cut.dead_bundles.contains(bundle.range.offset)) continue;
    for (const gpu::Entry& entry : bundle.entries)
      saving.device_size += gpus.empty() || gpu::is_kept(entry, gpus) ? bundle.stored_size(entry) : 0;
  }
  for (const scan::DataSet& set : node.data) {
    for (const scan::DataFile& file : set.files) {
      if ((dropped || cut.dead_data.contains(file.path)) && plan::is_wanted(file.targets, gpus))
        saving.data_size += file.content->size();
    }
  }
  if (dropped) {
    saving.host_size = node.binary->source->size() - (device.section ? device.section->size() : 0);
    return saving;
  }
  for (const auto* ranges : {&cut.erasure.code, &cut.erasure.data}) {
    for (const io::Range& range : *ranges) saving.host_size += range.size;
  }
  saving.removed_exports = cut.erasure.removed_exports.size();
  saving.undecoded_functions = cut.undecoded_functions;
  saving.stays_whole = cut.stays_whole;
  saving.keeps_exports = cut.stays_whole.empty() ? cut.keeps_exports : "";
  return saving;
}

/// The largest first.
std::vector<audit::Saving> list_savings(const scan::Graph& whole, const scan::Graph& shaken,
                                        const shake::Cuts& cuts, const gpu::Choices& gpus) {
  std::vector<audit::Saving> savings;
  for (scan::NodeId id = 0; id < whole.nodes.size(); ++id) {
    const scan::Node& node = whole.nodes[id];
    if (node.is_vendored())
      savings.push_back(measure_saving(node, *cuts.at(node.binary.get()), !shaken.nodes[id].shipped, gpus));
  }
  std::ranges::stable_sort(savings, std::greater(), &audit::Saving::total);
  return savings;
}

bool can_shake_or_note(const archive::Artifact& artifact, const scan::Graph& graph) {
  if (shake::can_shake(graph)) return true;
  io::log_note(fmt::format(
      "{}: its libraries are left whole, because --shake reads only ELF files for x86-64, and it is for {}",
      artifact.path, graph.architecture));
  return false;
}

shake::Shaken shake_and_warn(const shake::Request& request) {
  shake::Shaken shaken = shake::shake(request);
  for (const std::string& glob : shaken.unmatched)
    io::log_warning(fmt::format(
        "--keep-symbol {}: no shipped library exports such a name. C++ names are matched mangled", glob));
  return shaken;
}

std::uint64_t estimate_output(const archive::Artifact& artifact, const scan::Graph& graph,
                              const bundle::Preparation& settings) {
  std::map<std::string, archive::Member> members;
  for (const archive::Member& member : artifact.members) members[member.path] = member;
  for (const auto& [id, file] : bundle::prepare(graph, settings)) {
    const scan::Node& node = graph.nodes[id];
    if (!plan::is_wanted(gpu::targets_in_path(node.companion_path), settings.gpus)) continue;
    if (!node.is_own() || file.pruned) members[node.label()] = {node.label(), file.content};
    for (const scan::DataSet& set : node.data) {
      for (const scan::DataFile& data : set.files) {
        if (!node.is_own() && plan::is_wanted(data.targets, settings.gpus))
          members[data.path] = {data.path, data.content};
      }
    }
  }
  std::vector<archive::Member> listed;
  for (auto& [path, member] : members) listed.push_back(std::move(member));
  return estimate_size(listed, artifact.stored_size != 0 && artifact.kind != archive::Kind::binary,
                       settings.jobs);
}

}  // namespace

Subjects reach(const Subjects& set, const archive::Cache* cache, std::deque<Subject>& store) {
  const Subject& first = *set[0];
  const api::Inputs& inputs = first.request.inputs;
  if (!inputs.policy.shake || !first.reason_to_copy.empty() ||
      !can_shake_or_note(first.artifact(), first.graph))
    return set;
  shake::Request request{
      .kept_symbols = inputs.policy.keep_symbols, .cache = cache, .jobs = inputs.search.jobs};
  for (const Subject* subject : set)
    request.inputs.push_back({subject->graph, *subject->policy, subject->artifact().wheel.has_value()});
  shake::Shaken shaken = shake_and_warn(request);

  Subjects result;
  for (std::size_t i = 0; i < set.size(); ++i) {
    Subject& subject = store.emplace_back(*set[i]);
    subject.graph = std::move(shaken.graphs[i]);
    subject.cuts = shaken.cuts;
    subject.savings = list_savings(set[i]->graph, subject.graph, shaken.cuts, subject.options.gpus);
    for (auto& s : subject.savings)
      io::log_detail(fmt::format("SAVE {} drop={} host={} dev={} data={} exp={} undec={} [{}] [{}]",
                                 s.library, s.dropped, s.host_size / 1000, s.device_size / 1000,
                                 s.data_size / 1000, s.removed_exports, s.undecoded_functions, s.stays_whole,
                                 s.keeps_exports));  // TEMP
    if (getenv("WHY")) {
      request.questions = io::words(getenv("WHY"), " ");
      for (auto& [k, v] : shake::shake(request).chains) io::log_note("WHY " + io::join(v, " > "));
    }  // TEMP
    result.push_back(&subject);
  }
  return result;
}

std::optional<audit::ShakingEstimate> estimate_shaking(const archive::Artifact& artifact,
                                                       const scan::Graph& graph, const policy::Policy& policy,
                                                       const api::AuditRequest& request,
                                                       const gpu::Choices& gpus) {
  if (!can_shake_or_note(artifact, graph)) return std::nullopt;
  if (!has_all_to_vendor(graph)) {
    io::log_note(artifact.path +
                 ": what --shake would save is not estimated, because this machine lacks a library");
    return std::nullopt;
  }
  const unsigned jobs = request.inputs.search.jobs;
  shake::Request asked{.inputs = {{graph, policy, artifact.wheel.has_value()}},
                       .kept_symbols = request.inputs.policy.keep_symbols,
                       .jobs = jobs};
  if (!request.why_live.empty()) asked.questions = {request.why_live};
  for (const scan::Node& node : graph.nodes) {
    if (!request.why_live.empty() && policy::pattern_covers(request.why_live, node.name))
      asked.questions.push_back(node.label());
  }
  const shake::Shaken shaken = shake_and_warn(asked);
  audit::ShakingEstimate estimate{.savings = list_savings(graph, shaken.graphs[0], shaken.cuts, gpus)};
  for (const std::string& question : asked.questions) {
    if (estimate.chain.empty() && shaken.chains.contains(question))
      estimate.chain = shaken.chains.at(question);
  }
  if (request.estimate_sizes)
    estimate.size =
        estimate_output(artifact, shaken.graphs[0], {.gpus = gpus, .jobs = jobs, .cuts = shaken.cuts});
  return estimate;
}

}  // namespace rocwheel::pipeline
