// What an artifact says of its own ROCm release.

#include "policy/requirement.hpp"
#include "release.hpp"
#include "rocwheel/policy/releases.hpp"

namespace rocwheel::scan {
namespace {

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

}  // namespace

ReleaseClaim find_compiler_note(const Graph& graph, const std::vector<NodeId>& binaries) {
  constexpr std::string_view kBranch =
      " roc-";  // As in "AMD clang version 17.0.0 (URL roc-6.0.2 24012 HASH)".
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

ReleaseClaim find_claim(const Inventory& inventory, const Graph& graph, const std::vector<NodeId>& binaries) {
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
  if (const std::size_t label = inventory.version.find("+rocm"); label != std::string::npos) {
    io::Version release = io::parse_version(inventory.version.substr(label + 5));
    if (release.size() >= 2) return {release, "its version is " + inventory.version};
  }
  return claim_of_requirements(graph.requirements);
}

}  // namespace rocwheel::scan
