// What the clean room refused, and what to do about it.

#include <set>

#include "policy/borrowing.hpp"
#include "verify/machine.hpp"
#include "verify/probe_run.hpp"

namespace rocwheel::verify {
namespace {

std::string name_asker(const std::string& asker) {
  return asker.empty() ? "the artifact's code" : io::normal_path(asker);
}

/// No search path has a say in a dlopen of a whole path, so vendoring the library does not help.
std::string explain_fixed_paths(const InstalledArtifact& installed, const Strings& paths,
                                const std::string& asker) {
  const auto name_of = [](const archive::Member& member) { return io::file_name(member.path); };
  std::string additions, exclusions;
  for (const std::string& path : paths) {
    exclusions += " --exclude " + io::shell_word(io::file_name(path));
    if (!has(installed.artifact.members, io::file_name(path), name_of))
      additions += fmt::format(" --add-data {}:DEST", io::shell_word(path));
  }
  return fmt::format(
      "{} opens the host's {}{}{}. Make it look "
      "beside itself alone{}. To allow the host's, pass{}",
      name_asker(asker), io::abridge(paths, 2),
      io::is_within(installed.top(), asker) ? ", from a folder that is compiled into it"
                                            : " by the whole path",
      additions.empty() ? ". Wherever that folder exists, its files can take the place of the artifact's own"
                        : "",
      additions.empty() ? "" : ", and put them there with" + additions, exclusions);
}

/// auditwheel's rules say nothing of dlopen. Under them, a library that is tried and done without is no
/// fault. They are also all that another tool's manylinux wheel has promised, if it has nothing to do with a
/// GPU.
bool tolerates_failed_dlopen(const InstalledArtifact& installed) {
  if (!installed.policy.use_catalogue) return true;
  const archive::Artifact& artifact = installed.artifact;
  const bool is_manylinux = artifact.wheel && artifact.wheel->name.platforms[0].starts_with("manylinux");
  const bool is_ours = artifact.find(artifact.metadata_folder() + "/rocwheel.json") != nullptr;
  return is_manylinux && !is_ours && vendor_of(installed) == Vendor::none;
}

/// The paths of these events, by who asked for them.
std::map<std::string, Strings> paths_by_asker(const ProbeRun& run, Event key) {
  std::map<std::string, Strings> paths;
  for (const std::string& event : run.events.all(key)) {
    const auto [path, asker] = cut_field(event);
    add_once(paths[name_asker(asker)], io::normal_path(path));
  }
  return paths;
}

/// A header of the host's that the compiler merely passed on its way to the artifact's own is no leak.
bool is_shipped_header(const InstalledArtifact& installed, const std::string& path) {
  const std::size_t folder = path.rfind("/include/");
  const std::string ending = path.substr(folder == std::string::npos ? 0 : path.find('/', folder + 1));
  const auto is_copy = [&](const archive::Member& member) { return member.path.ends_with(ending); };
  return io::matches_any(verification_facts().headers, path) &&
         std::ranges::any_of(installed.artifact.members, is_copy);
}

void judge_file_leaks(const InstalledArtifact& installed, ProbeRun& run) {
  for (auto [asker, paths] : paths_by_asker(run, Event::file_leak)) {
    std::erase_if(paths, [&](const std::string& path) { return is_shipped_header(installed, path); });
    if (paths.empty()) continue;
    run.add_problem(fmt::format(
        "{} asked for {}, which only the host has. Ship headers with --headers, and other files with "
        "--add-data or a policy; `rocwheel trace` lists them",
        asker, io::abridge(paths, 3)));
  }
}

/// The policy of a distribution that the artifact links and that can bring a ROCm of its own; "" if there is
/// none, or if it is in force.
std::string find_lending_policy(const InstalledArtifact& installed) {
  std::string lender;
  installed.for_each_edge([&](const scan::Edge& edge) {
    const std::string name = policy::policy_providing(installed.policy, edge.need.name);
    if (!name.empty() && !installed.graph.ships(edge)) lender = name;
  });
  const policy::Rule* rule = installed.policy.rule_for_group(policy::group::kRocm);
  return rule != nullptr && rule->provider == lender ? "" : lender;
}

std::string advise_on_leak(const InstalledArtifact& installed, const std::string& name) {
  const policy::Library* library = installed.policy.find_library(name);
  const bool has_copy =
      library != nullptr && std::ranges::any_of(installed.graph.nodes, [&](const scan::Node& node) {
        return node.is_own() && node.decision.library == library;
      });
  return has_copy
             ? fmt::format(
                   "The artifact's own copy does not answer to that name. Give it the name with --include {}",
                   io::shell_word(name))
             : fmt::format("Vendor it with --include {0}, or allow it with --exclude {0}",
                           io::shell_word(name));
}

struct Leak {
  std::string path, asker;
  std::string file;  ///< The binary that was being opened.
  bool is_by_path, is_optional;
};

std::vector<Leak> list_leaks(const InstalledArtifact& installed, const Pairs<Event>& events) {
  // A copy on the host that the search merely passed on its way to the right one is no leak.
  std::set<std::string> harmless;
  for (const std::string& value : events.all(Event::found))
    harmless.insert(io::file_name(cut_field(value).first));
  installed.graph.for_each_shipped_edge([&](const scan::Node&, const scan::Edge& edge) {
    if ((!edge.required && !edge.target) || is_assumed(installed, edge)) harmless.insert(edge.need.name);
  });
  const Strings by_path = events.all(Event::by_path);
  std::vector<Leak> leaks;
  std::string file;
  events.for_each([&](Event event, const std::string& value) {
    const auto [path, asker] = cut_field(value);
    if (event == Event::step) file = path;
    const bool is_refusal = event == Event::leak || event == Event::tried;
    if (is_refusal && (!harmless.contains(io::file_name(path)) || has(by_path, value)))
      leaks.push_back({path, asker, file, has(by_path, value), event == Event::tried});
  });
  return leaks;
}

/// `leaks` are the faults. ROCm from two places has one cause, however many libraries show it, and so has
/// a folder that is compiled in.
void report_leaks(const InstalledArtifact& installed, const std::vector<Leak>& leaks, ProbeRun& run) {
  Strings foreign_rocm;
  std::map<std::pair<std::string, std::string>, Strings> fixed_paths;
  const std::string lender = find_lending_policy(installed);
  for (const Leak& leak : leaks) {
    const std::string name = io::file_name(leak.path);
    if (!lender.empty() && installed.policy.is_rocm(name) &&
        !io::is_within(installed.top(), io::real_path(leak.asker))) {
      add_once(foreign_rocm, name);
      continue;
    }
    if (leak.is_by_path) {
      fixed_paths[{leak.asker, leak.file}].push_back(leak.path);
      continue;
    }
    const std::string text = fmt::format(
        "{} asked for {}, which only the host has ({}), and which the policy \"{}\" does not allow "
        "from outside. {}",
        name_asker(leak.asker), name, leak.path, installed.policy.name, advise_on_leak(installed, name));
    run.problems.push_back({text, leak.file, Event::leak});
  }
  for (const auto& [opening, paths] : fixed_paths) {
    const auto& [asker, file] = opening;
    run.problems.push_back({explain_fixed_paths(installed, paths, asker), file, Event::leak});
  }
  std::string text = foreign_rocm.empty()
                         ? ""
                         : fmt::format("the process takes {} from the host", io::abridge(foreign_rocm, 3));
  for (const auto& [event, runtime] : {std::pair{Event::hsa_runtime, "HSA"}, {Event::hip_runtime, "HIP"}}) {
    const Strings copies = run.events.all(event);
    if (copies.size() > 1)
      text = fmt::format("two {} runtimes are in one process: {}", runtime, io::join(copies, " and "));
  }
  if (text.empty()) return;
  run.add_problem(lender.empty()
                      ? text
                      : fmt::format("{0}. The {1} that it links brings its own ROCm, so repair the original "
                                    "with --policy {1}",
                                    text, lender));
}

}  // namespace

Strings judge_leaks(const InstalledArtifact& installed, bool survived, ProbeRun& run) {
  std::vector<Leak> faults;
  Strings names;
  for (const Leak& leak : list_leaks(installed, run.events)) {
    const std::string name = io::file_name(leak.path);
    if (survived && (leak.is_optional || tolerates_failed_dlopen(installed))) {
      add_once(run.notes,
               fmt::format("{} asked for the host's {}, and did without it", name_asker(leak.asker), name));
      continue;
    }
    const auto is_same = [&](const Leak& other) {
      return other.file == leak.file && io::file_name(other.path) == name;
    };
    if (std::ranges::none_of(faults, is_same)) faults.push_back(leak);
    names.push_back(name);
  }
  report_leaks(installed, faults, run);
  judge_file_leaks(installed, run);
  return names;
}

void explain_failures(ProbeRun& run) {
  if (run.problems.empty()) return;
  if (const std::string limit = describe_memory_limit(); !limit.empty())
    run.notes.push_back("a limit of this machine may be the cause: " + limit);
  for (const auto& [asker, paths] : paths_by_asker(run, Event::hidden))
    run.notes.push_back(
        fmt::format("{} looked for the host's {}, which was hidden", asker, io::abridge(paths, 3)));
  for (auto [asker, paths] : paths_by_asker(run, Event::absent)) {
    const auto is_its = [&, &file = asker](const Problem& problem) {
      return io::normal_path(problem.file) == file;
    };
    if (std::ranges::none_of(run.problems, is_its)) continue;
    std::ranges::reverse(paths);
    run.notes.push_back(fmt::format("{} looked in vain for {}", asker, io::abridge(paths, 4)));
  }
}

}  // namespace rocwheel::verify
