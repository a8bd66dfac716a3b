// Which ROCm release each library is from, and which the artifact as a whole needs.

#include "walk.hpp"

namespace rocwheel::scan {

/// What the place that it was found in says.
io::Version Walk::stated_release(const Node& node) const {
  if (node.location.space == Space::stash) return options_.earlier_release;
  return node.install ? node.install->release : io::Version{};
}

io::Version Walk::release_of(const Node& node) const {
  if (io::Version stated = stated_release(node); !stated.empty()) return stated;
  const policy::Library* library = node.decision.library;
  const auto majors = library != nullptr
                          ? majors_of(*library, node.binary->soname.empty() ? node.name : node.binary->soname)
                          : std::vector<unsigned>{};
  return majors.size() == 1 ? majors : graph_.release;
}

/// ROCm's major can run ahead of HIP's.
unsigned Walk::hip_major_of(const io::Version& release) const {
  unsigned newest = 0;
  for (const auto& [key, library] : policy_.catalogue) {
    if (library.role == policy::role::kHipRuntime && !library.majors.empty())
      newest = std::max(newest, library.majors.rbegin()->first);
  }
  return std::min(release[0], newest);
}

/// The runtime's install decides; then any ROCm library's; then the major that all their names allow.
void Walk::settle_release() {
  io::Version named;
  bool lacks_runtime = false;
  for (const Node& node : graph_.nodes) {
    for (const Edge& edge : node.edges) {
      const policy::Library* library = policy_.find_library(edge.need.name);
      if (library == nullptr || library->group != policy::group::kRocm) continue;
      if (const auto majors = majors_of(*library, edge.need.name); majors.size() == 1 && named.empty())
        named = majors;
      const Node* target = graph_.target_of(edge);
      if (library->role == policy::role::kHipRuntime && edge.required && target == nullptr)
        lacks_runtime = true;
      if (target == nullptr || stated_release(*target).empty()) continue;
      if (graph_.release.empty() || library->role == policy::role::kHipRuntime)
        graph_.release = stated_release(*target);
    }
  }
  // A library whose name never changes may have been found in a ROCm other than the one that is needed.
  const bool disagree = !named.empty() && !graph_.release.empty() && hip_major_of(graph_.release) != named[0];
  const io::Version& earlier = options_.earlier_release;
  const bool earlier_fits = !earlier.empty() && !named.empty() && hip_major_of(earlier) == named[0];
  if (graph_.release.empty() || disagree) graph_.release = earlier_fits ? earlier : named;
  if (disagree && lacks_runtime) pass_over_other_releases();
}

/// The ROCm that is needed is not here. Another one's files would give wrong sizes, needs and symbols.
void Walk::pass_over_other_releases() {
  for (Node& node : graph_.nodes) {
    for (Edge& edge : node.edges) {
      const Node* target = graph_.target_of(edge);
      if (target == nullptr || edge.decision.group != policy::group::kRocm || !target->install) continue;
      const io::Version& release = target->install->release;
      if (release.empty() || hip_major_of(release) == graph_.release[0]) continue;
      edge.searched = {fmt::format("{} ({}; its file there is from ROCm {})",
                                   describe(folder_of(target->location)), edge.how,
                                   io::format_version(release))};
      edge.target.reset();
      edge.how.clear();
    }
  }
}

}  // namespace rocwheel::scan
