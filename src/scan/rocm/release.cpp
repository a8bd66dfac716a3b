#include "scan/rocm/release.hpp"

#include <ranges>
#include <set>

#include "policy/releases.hpp"
#include "policy/requirement.hpp"

namespace rocwheel::scan {
namespace {

/// What the place that it was found in says.
io::Version stated_release(const Options& options, const Node& node) {
  if (node.location.space == Space::stash) return options.earlier_release;
  return node.install ? node.install->release : io::Version{};
}

unsigned hip_major_of(const io::Version& release) { return policy::releases().hip_major_of(release); }

struct ReleaseEvidence {
  io::Version of_names;  ///< A HIP major.
  io::Version of_install;
  bool lacks_runtime = false;
  bool vendors_rocm = false;
  bool uses_rocm = false;
};

ReleaseEvidence gather_evidence(const policy::Policy& policy, const Options& options, const Graph& graph) {
  ReleaseEvidence evidence;
  std::map<std::string, const policy::Library*> known;
  for (const Node& node : graph.nodes) {
    if (node.binary->device.section || !node.mentions.empty()) evidence.uses_rocm = true;
    for (const Edge& edge : node.edges) {
      const auto [entry, is_new] = known.try_emplace(edge.need.name);
      if (is_new) entry->second = policy.find_library(edge.need.name);
      const policy::Library* library = entry->second;
      if (library == nullptr || (!library->is_rocm() && !edge.decision.is_rocm())) continue;
      const std::vector<unsigned> majors = majors_of(*library, edge.need.name);
      if (majors.size() == 1 && evidence.of_names.empty()) evidence.of_names = majors;
      const bool is_runtime = library->role == policy::role::kHipRuntime;
      const Node* target = graph.target_of(edge);
      evidence.uses_rocm = true;
      if (target != nullptr && !target->is_own() && edge.decision.action == policy::Action::vendor)
        evidence.vendors_rocm = true;
      if (is_runtime && edge.required && target == nullptr) evidence.lacks_runtime = true;
      const io::Version stated = target == nullptr ? io::Version{} : stated_release(options, *target);
      if (!stated.empty() && (evidence.of_install.empty() || is_runtime)) evidence.of_install = stated;
    }
  }
  return evidence;
}

/// The ROCm that is needed is not here. Another one's files would give wrong sizes, needs and symbols.
void pass_over_other_releases(const Graph& graph, const io::Version& needed, std::vector<Edge>& edges) {
  for (Edge& edge : edges) {
    const Node* target = graph.target_of(edge);
    if (target == nullptr || !edge.decision.is_rocm() || !target->install) continue;
    const io::Version& release = target->install->release;
    if (release.empty() || hip_major_of(release) == hip_major_of(needed)) continue;
    edge.searched = {fmt::format("{} ({}; its file there is from ROCm {})",
                                 describe(folder_of(target->location)), to_string(edge.found_by),
                                 io::format_version(release))};
    edge.target.reset();
    edge.found_by = SearchRule::none;
  }
}

bool has_several_releases(const Graph& graph) {
  std::set<io::Version> releases;
  for (const BackEnd& back_end : graph.back_ends) {
    if (back_end.vendor == BackEnd::Vendor::rocm) releases.insert(back_end.release);
  }
  return releases.size() > 1;
}

ReleaseClaim claim_of_requirements(const Strings& lines) {
  for (const std::string& line : lines) {
    const std::optional<policy::Requirement> requirement = policy::parse_requirement(line);
    if (!requirement || !io::matches_any(policy::releases().pip_names, requirement->name)) continue;
    for (const std::string& clause : requirement->clauses) {
      if (!clause.starts_with("==") && !clause.starts_with(">=") && !clause.starts_with("~=")) continue;
      const io::Version release = io::parse_version(clause.substr(2));
      if (!release.empty())
        return {release, "it requires " + std::string(io::trim(line.substr(0, line.find(';'))))};
    }
  }
  return {};
}

/// The release that AMD's compiler names in its note, in the first of these binaries that has one.
ReleaseClaim find_compiler_note(const Graph& graph, const std::vector<NodeId>& binaries) {
  // As in "AMD clang version 17.0.0 (URL roc-6.0.2 24012 HASH)".
  constexpr std::string_view kBranch = " roc-";
  for (const NodeId id : binaries) {
    for (const std::string& note : read_compiler_notes(*graph.nodes[id].binary)) {
      const std::size_t at = note.find(kBranch);
      const io::Version release =
          at == std::string::npos ? io::Version{} : io::parse_version(note.substr(at + kBranch.size()));
      if (release.size() >= 2) return {release, "the compiler's note in " + graph.nodes[id].member};
    }
  }
  return {};
}

}  // namespace

io::Version release_of(const Options& options, const Graph& graph, const Node& node) {
  if (io::Version stated = stated_release(options, node); !stated.empty()) return stated;
  if (node.decision.library == nullptr) return graph.release;
  const std::string& name = node.binary->soname.empty() ? node.name : node.binary->soname;
  const std::vector<unsigned> majors = majors_of(*node.decision.library, name);
  return majors.size() == 1 ? majors : graph.release;
}

void settle_release(const ScanContext& context, Graph& graph) {
  for (Node& node : graph.nodes) {
    if (node.back_end && !graph.back_ends[*node.back_end].release.empty())
      pass_over_other_releases(graph, graph.back_ends[*node.back_end].release, node.edges);
  }
  const ReleaseEvidence evidence = gather_evidence(context.policy, context.options, graph);
  const bool has_choice = has_several_releases(graph);
  if (!evidence.uses_rocm || (has_choice && !evidence.vendors_rocm)) return;
  const auto fits_names = [&](const io::Version& release) {
    return !release.empty() && (evidence.of_names.empty() || hip_major_of(release) == evidence.of_names[0]);
  };
  const std::vector<NodeId> own =
      graph.ids_where([&](const Node& node) { return node.is_own() && !(has_choice && node.back_end); });
  const ReleaseClaim claim = find_claim(context.artifact, graph, own);
  if (fits_names(claim.release)) graph.built_for = claim;
  if (const ReleaseClaim note = find_compiler_note(graph, own); fits_names(note.release))
    graph.compiled_by = note;

  std::vector<io::Version> candidates = {graph.built_for.release, evidence.of_install,
                                         context.options.earlier_release};
  // An install of the same series only says it more exactly.
  const bool same_series =
      std::ranges::equal(claim.release, evidence.of_install | std::views::take(claim.release.size()));
  if (evidence.vendors_rocm || same_series) std::swap(candidates[0], candidates[1]);
  const auto chosen = std::ranges::find_if(candidates, fits_names);
  graph.release = chosen != candidates.end() ? *chosen : evidence.of_names;
  // A library whose name never changes may have been found in a ROCm other than the one that is needed.
  if (evidence.of_install.empty() || fits_names(evidence.of_install) || !evidence.lacks_runtime) return;
  for (Node& node : graph.nodes) pass_over_other_releases(graph, graph.release, node.edges);
}

ReleaseClaim find_claim(const archive::Artifact& artifact, const Graph& graph,
                        const std::vector<NodeId>& binaries) {
  for (const NodeId id : binaries) {
    const io::Version release = policy::releases().release_in_runtime_name(graph.nodes[id].name);
    if (!release.empty()) return {release, "it holds " + graph.nodes[id].member};
  }
  for (const NodeId id : binaries) {
    for (const std::string& entry : graph.nodes[id].binary->search_path()) {
      const io::Version release = policy::release_in_path(entry);
      if (!release.empty()) return {release, fmt::format("{} searches {}", graph.nodes[id].member, entry)};
    }
  }
  const std::string version = artifact.wheel ? artifact.wheel->name.version : "";
  if (const std::size_t label = version.find("+rocm"); label != std::string::npos) {
    io::Version release = io::parse_version(version.substr(label + 5));
    if (release.size() >= 2) return {release, "its version is " + version};
  }
  return claim_of_requirements(graph.requirements);
}

}  // namespace rocwheel::scan
