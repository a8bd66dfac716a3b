#include "release.hpp"

#include "tree.hpp"

namespace rocwheel::scan {
namespace {

/// What the place that it was found in says.
io::Version stated_release(const Options& options, const Node& node) {
  if (node.location.space == Space::stash) return options.earlier_release;
  return node.install ? node.install->release : io::Version{};
}

/// ROCm's major can run ahead of HIP's.
unsigned hip_major_of(const policy::Policy& policy, const io::Version& release) {
  unsigned newest = 0;
  for (const auto& [key, library] : policy.catalogue) {
    if (library.role == policy::role::kHipRuntime && !library.majors.empty())
      newest = std::max(newest, library.majors.rbegin()->first);
  }
  return std::min(release[0], newest);
}

struct ReleaseEvidence {
  io::Version of_names;  ///< A HIP major.
  io::Version of_install;
  bool lacks_runtime = false;
};

ReleaseEvidence gather_evidence(const policy::Policy& policy, const Options& options, const Graph& graph) {
  ReleaseEvidence evidence;
  std::map<std::string, const policy::Library*> known;
  for (const Node& node : graph.nodes) {
    for (const Edge& edge : node.edges) {
      const auto [entry, is_new] = known.try_emplace(edge.need.name);
      if (is_new) entry->second = policy.find_library(edge.need.name);
      const policy::Library* library = entry->second;
      if (library == nullptr || !library->is_rocm()) continue;
      const std::vector<unsigned> majors = majors_of(*library, edge.need.name);
      if (majors.size() == 1 && evidence.of_names.empty()) evidence.of_names = majors;
      const bool is_runtime = library->role == policy::role::kHipRuntime;
      const Node* target = graph.target_of(edge);
      if (is_runtime && edge.required && target == nullptr) evidence.lacks_runtime = true;
      const io::Version stated = target == nullptr ? io::Version{} : stated_release(options, *target);
      if (!stated.empty() && (evidence.of_install.empty() || is_runtime)) evidence.of_install = stated;
    }
  }
  return evidence;
}

/// The ROCm that is needed is not here. Another one's files would give wrong sizes, needs and symbols.
void pass_over_other_releases(const policy::Policy& policy, Graph& graph) {
  for (Node& node : graph.nodes) {
    for (Edge& edge : node.edges) {
      const Node* target = graph.target_of(edge);
      if (target == nullptr || !edge.decision.is_rocm() || !target->install) continue;
      const io::Version& release = target->install->release;
      if (release.empty() || hip_major_of(policy, release) == hip_major_of(policy, graph.release)) continue;
      edge.searched = {fmt::format("{} ({}; its file there is from ROCm {})",
                                   describe(folder_of(target->location)), edge.how,
                                   io::format_version(release))};
      edge.target.reset();
      edge.set_found_by(SearchRule::none);
    }
  }
}

}  // namespace

io::Version release_of(const Options& options, const Graph& graph, const Node& node) {
  if (io::Version stated = stated_release(options, node); !stated.empty()) return stated;
  if (node.decision.library == nullptr) return graph.release;
  const std::string& name = node.binary->soname.empty() ? node.name : node.binary->soname;
  const std::vector<unsigned> majors = majors_of(*node.decision.library, name);
  return majors.size() == 1 ? majors : graph.release;
}

void settle_release(const policy::Policy& policy, const Options& options, Graph& graph) {
  const ReleaseEvidence evidence = gather_evidence(policy, options, graph);
  const auto fits_names = [&](const io::Version& release) {
    return !release.empty() && !evidence.of_names.empty() &&
           hip_major_of(policy, release) == evidence.of_names[0];
  };
  if (evidence.of_names.empty() || fits_names(evidence.of_install)) {
    graph.release = evidence.of_install;
    return;
  }
  graph.release = fits_names(options.earlier_release) ? options.earlier_release : evidence.of_names;
  // A library whose name never changes may have been found in a ROCm other than the one that is needed.
  if (!evidence.of_install.empty() && evidence.lacks_runtime) pass_over_other_releases(policy, graph);
}

}  // namespace rocwheel::scan
