#include "estimates.hpp"

#include <atomic>

#include "rocwheel/io/parallel.hpp"

namespace rocwheel::pipeline {

std::optional<std::vector<io::SourcePtr>> list_additions(const scan::Graph& graph) {
  bool complete = true;
  graph.for_each_shipped_edge([&](const scan::Node&, const scan::Edge& edge) {
    complete = complete && (edge.target || !edge.required || edge.decision.action != policy::Action::vendor);
  });
  std::vector<io::SourcePtr> files;
  for (const scan::Node& node : graph.nodes) {
    if (!node.is_vendored()) continue;
    files.push_back(node.binary->source);
    for (const scan::DataSet& set : node.data) {
      for (const scan::DataFile& file : set.files) files.push_back(file.content);
    }
  }
  return complete ? std::optional(files) : std::nullopt;
}

Estimates estimate_sizes(const archive::Artifact& artifact, scan::Scanner& scanner,
                         const policy::Policy& chosen, const api::Inputs& inputs) {
  std::vector<std::pair<std::string, std::optional<std::vector<io::SourcePtr>>>> additions = {
      {chosen.name, list_additions(scanner.scan(chosen))}};
  for (const std::string& name : policy::builtin_names()) {
    const policy::Policy policy = load_policy(name, inputs.policy);
    const scan::Graph graph = scanner.scan(policy);
    bool allowed = name != chosen.name;
    graph.for_each_shipped_edge([&](const scan::Node&, const scan::Edge& edge) {
      allowed = allowed && edge.decision.action != policy::Action::forbidden;
    });
    if (allowed) additions.emplace_back(name, list_additions(graph));
  }
  std::map<std::string, std::size_t> indices;
  std::vector<io::SourcePtr> files;
  for (const auto& [name, sources] : additions) {
    for (const io::SourcePtr& source : sources.value_or(std::vector<io::SourcePtr>{})) {
      if (indices.emplace(source->name(), files.size()).second) files.push_back(source);
    }
  }
  std::vector<std::uint64_t> sizes(files.size());
  io::parallel_for(files.size(), inputs.search.jobs,
                   [&](std::size_t i) { sizes[i] = archive::estimate_deflated_size(*files[i]); });
  Estimates estimates;
  for (const auto& [name, sources] : additions) {
    std::uint64_t total = artifact.stored_size;
    for (const io::SourcePtr& source : sources.value_or(std::vector<io::SourcePtr>{}))
      total += sizes[indices.at(source->name())];
    estimates.emplace_back(name, sources ? std::optional(total) : std::nullopt);
  }
  return estimates;
}

std::uint64_t estimate_size(const std::vector<archive::Member>& members, bool is_packed, unsigned jobs) {
  constexpr std::uint64_t kRecords =
      130;  // A member's two zip headers and its row of RECORD, without its name.
  std::atomic<std::uint64_t> total = 0;
  io::parallel_for(members.size(), jobs, [&](std::size_t i) {
    const archive::Member& member = members[i];
    if (!is_packed) {
      total += member.content->size();
      return;
    }
    total += kRecords + 2 * member.path.size();
    total += member.deflated ? member.deflated->size() : archive::estimate_deflated_size(*member.content);
  });
  return total;
}

}  // namespace rocwheel::pipeline
