// Libraries that work alone, and go wrong beside what the rest of the process has loaded.

#include <set>

#include "audit/checks.hpp"
#include "policy/platforms.hpp"

namespace rocwheel::audit {
namespace {

void check_host_drivers(const Examination& examination, Findings& findings) {
  Strings names;
  for (const scan::Node& node : examination.graph.nodes) {
    const policy::Library* library =
        node.is_vendored() ? examination.policy.find_library(node.name) : nullptr;
    if (library != nullptr && library->group == policy::group::kHost &&
        !examination.policy.silences(policy::code::kHostDriverLibrary.name, node.name))
      names.push_back(node.name);
  }
  if (names.empty()) return;
  findings.push_back({policy::code::kHostDriverLibrary, names[0],
                      fmt::format("{} would be vendored, but must match the drivers of the user's machine, "
                                  "which load their own copy",
                                  io::join(names, ", ")),
                      "Leave the whole family outside: --exclude " +
                          io::join(list_of(names, io::shell_word), " --exclude ")});
}

void check_cxx_runtime(const Examination& examination, Findings& findings) {
  std::map<const scan::Node*, const scan::Node*> newest_user;
  examination.graph.for_each_shipped_edge([&](const scan::Node& node, const scan::Edge& edge) {
    if (!examination.graph.ships(edge) ||
        !io::matches_any(policy::platforms().windows_cxx_runtime, io::lower(edge.need.name)))
      return;
    const scan::Node* runtime = examination.graph.target_of(edge);
    const io::Version& toolset = node.binary->linker_version;
    // Other linkers have other majors, and their minors say nothing.
    if (toolset <= runtime->binary->linker_version || toolset.at(0) != runtime->binary->linker_version.at(0))
      return;
    const scan::Node*& user = newest_user[runtime];
    if (user == nullptr || toolset > user->binary->linker_version) user = &node;
  });
  for (const auto& [runtime, user] : newest_user) {
    findings.push_back(
        {policy::code::kOldCxxRuntime, runtime->name,
         fmt::format("{} is from toolset {}, and older than the {} that built {}, which can crash it",
                     runtime->location.path, io::format_version(runtime->binary->linker_version),
                     io::format_version(user->binary->linker_version), user->label()),
         "Name the folder of your compiler's redistributable DLLs with --add-path"});
  }
}

void check_openmp(const Examination& examination, Findings& findings) {
  std::map<std::string, std::string> runtimes;  // A name for each file.
  std::set<std::string> providers;
  examination.graph.for_each_shipped_edge([&](const scan::Node& node, const scan::Edge& edge) {
    if (examination.graph.is_left_alone(node)) return;
    if (!edge.decision.provider.empty() && !examination.graph.ships(edge))
      providers.insert(edge.decision.provider);
    if (!edge.decision.has_role(policy::role::kOpenMpRuntime)) return;
    const bool is_own = edge.target && examination.graph.target_of(edge)->is_own();
    runtimes.emplace(is_own ? examination.graph.target_of(edge)->member : edge.decision.library->key,
                     edge.need.name);
  });
  if (runtimes.empty()) return;
  for (const std::string& name : providers) {
    const std::string& loaded = examination.policy.providers.at(name).openmp;
    if (!loaded.empty()) runtimes.emplace(loaded, fmt::format("the lib{} that {} loads", loaded, name));
  }
  if (runtimes.size() < 2) return;
  const Strings names = values_of(runtimes);
  findings.push_back(
      {policy::code::kTwoOpenMpRuntimes, names[0],
       fmt::format("one process would get {} OpenMP runtimes, each with its own threads and settings: {}",
                   names.size(), io::join(names, ", ")),
       "Compile the OpenMP code with the compiler whose runtime the rest uses, or without OpenMP"});
}

}  // namespace

void check_coexistence(const Examination& examination, Findings& findings) {
  check_host_drivers(examination, findings);
  check_cxx_runtime(examination, findings);
  check_openmp(examination, findings);
}

}  // namespace rocwheel::audit
