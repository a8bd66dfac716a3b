#include "audit/checks.hpp"
#include "policy/releases.hpp"
#include "scan/back_ends.hpp"

namespace rocwheel::audit {
namespace {

/// Two names that belong to different HIP majors, each with its release; none if there are no such.
Strings find_clashing_names(const scan::Graph& graph, const scan::LoadGroup& group) {
  std::map<std::vector<unsigned>, std::string> names;
  for (const scan::NodeId id : group) {
    for (const scan::Edge& edge : graph.nodes[id].edges) {
      if (edge.decision.is_rocm() && edge.decision.library != nullptr)
        names.emplace(scan::majors_of(*edge.decision.library, edge.need.name), edge.need.name);
    }
  }
  names.erase(std::vector<unsigned>{});
  for (const auto& [older, older_name] : names) {
    for (const auto& [newer, newer_name] : names) {
      if (older.back() < newer.front())
        return {fmt::format("{} from ROCm {}", older_name, older.back()),
                fmt::format("{} from ROCm {}", newer_name, newer.front())};
    }
  }
  return {};
}

/// One vendored ROCm library of each install, by its root.
std::map<std::string, const scan::Node*> list_installs(const scan::Graph& graph) {
  std::map<std::string, const scan::Node*> installs;
  for (const scan::Node& node : graph.nodes) {
    if (node.is_vendored() && node.decision.is_rocm() && node.install)
      installs.emplace(node.install->root, &node);
  }
  return installs;
}

/// A later release of the same major runs what an earlier one built. Its libraries do not mix with the
/// earlier one's.
bool conflicts(const scan::Graph& graph, const io::Version& vendored) {
  const io::Version& claimed = graph.built_for.release;
  if (claimed.empty() || vendored.size() < 2) return false;
  if (claimed[0] != vendored[0]) return true;
  if (claimed.size() < 2) return false;
  const bool holds_rocm = std::ranges::any_of(graph.nodes, [](const scan::Node& node) {
    return node.is_own() && node.decision.library != nullptr && node.decision.library->is_rocm();
  });
  return holds_rocm ? claimed[1] != vendored[1] : claimed[1] > vendored[1];
}

Strings find_mixture(const scan::Graph& graph) {
  for (const scan::LoadGroup& group : scan::list_load_groups(graph)) {
    if (Strings names = find_clashing_names(graph, group); !names.empty()) return names;
  }
  Strings parts;
  for (const auto& [root, library] : list_installs(graph)) {
    if (conflicts(graph, library->install->release)) {
      return {fmt::format("ROCm {}, since {}", io::format_version(graph.built_for.release),
                          graph.built_for.evidence),
              fmt::format("{} from ROCm {} in {}", library->name,
                          io::format_version(library->install->release), root)};
    }
    parts.push_back(fmt::format("{} from {}", library->name, root));
  }
  return parts;
}

}  // namespace

void check_releases(const Examination& examination, Findings& findings) {
  const Strings mixture = find_mixture(examination.graph);
  if (mixture.size() > 1 && !examination.policy.allow_mixed_rocm) {
    findings.push_back({policy::code::kMixedReleases, "rocm",
                        "the libraries come from more than one ROCm: " + io::join(mixture, "; "),
                        "Choose one install with --rocm-path, or pass --allow-mixed-rocm"});
  }
  const bool found_here = examination.graph.has_shipped_edge([&](const scan::Edge& edge) {
    const scan::Node* target = examination.graph.target_of(edge);
    return target != nullptr && target->location.space == scan::Space::host &&
           examination.policy.is_rocm(target->name);
  });
  const io::Version& release = examination.graph.release;
  const bool is_users_choice = release.empty() && !examination.graph.back_ends.empty();
  if (!found_here || is_users_choice || (examination.graph.is_windows() && release.size() >= 2) ||
      examination.question != Question::repairable || policy::releases().drivers_for(release))
    return;
  if (release.size() < 2) {
    findings.push_back({policy::code::kUnknownRelease, "rocm",
                        "the ROCm install does not say which release it is, so no driver range is recorded",
                        "Write the release into .info/version at the install's root"});
  } else {
    findings.push_back(
        {policy::code::kUnknownRelease, "rocm",
         fmt::format("ROCm {} is not in rocwheel's table of drivers, so no driver range is recorded",
                     io::format_version(release)),
         "Upgrade rocwheel, or see AMD's compatibility matrix"});
  }
}

}  // namespace rocwheel::audit
