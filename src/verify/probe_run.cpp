#include "verify/probe_run.hpp"

#include <array>
#include <set>

#include "verify/machine.hpp"

namespace rocwheel::verify {
namespace {

using probe::cut_field;

constexpr std::size_t kMostLines = 10;

std::string name_asker(const std::string& asker) {
  const bool is_code = asker.empty() || io::matches_any({"*/_ctypes*", "*/libffi*"}, asker);
  return is_code ? "the artifact's code" : io::normal_path(asker);
}

/// No search path has a say in a dlopen of a whole path, so vendoring the library does not help.
std::string explain_fixed_path(const InstalledArtifact& installed, const std::string& path,
                               const std::string& asker) {
  const std::string name = io::file_name(path);
  const auto& members = installed.artifact.members;
  const bool has_copy = std::ranges::any_of(
      members, [&](const archive::Member& member) { return io::file_name(member.path) == name; });
  return fmt::format(
      "{} opens the host's {}, from a folder that is compiled into it{}. Build it to look for its plug-ins "
      "beside itself alone{}. To allow the host's, pass --exclude {}",
      name_asker(asker), path,
      has_copy ? ". Wherever that file exists, it can take the place of the artifact's own" : "",
      has_copy ? "" : fmt::format(", and put this one there with --add-data {}:DEST", path), name);
}

/// Returns the names of the libraries that were refused.
Strings judge_library_leaks(const InstalledArtifact& installed, ProbeRun& run, bool are_faults = true) {
  // A copy on the host that the search merely passed on its way to the artifact's own is no leak.
  std::set<std::string> harmless;
  for (const std::string& event : run.events.all(Event::inside))
    harmless.insert(io::file_name(cut_field(event).first));
  installed.graph.for_each_shipped_edge([&](const scan::Node&, const scan::Edge& edge) {
    if ((!edge.required && !edge.target) || is_assumed(installed, edge)) harmless.insert(edge.need.name);
  });
  const Strings by_path = run.events.all(Event::by_path);
  Strings names;
  for (const std::string& event : run.events.all(Event::leak)) {
    const auto [path, asker] = cut_field(event);
    const bool is_by_path = has(by_path, event);
    if ((harmless.contains(io::file_name(path)) && !is_by_path) || has(names, io::file_name(path))) continue;
    names.push_back(io::file_name(path));
    if (!are_faults) {
      run.notes.push_back(
          fmt::format("{} asked for the host's {}, and did without it", name_asker(asker), names.back()));
      continue;
    }
    if (is_by_path) {
      run.add_problem(explain_fixed_path(installed, path, asker));
      continue;
    }
    run.add_problem(
        fmt::format("{0} asked for {1}, which only the host has ({2}), and which the policy \"{3}\" does not "
                    "allow from outside. Vendor it with --include {1}, or allow it with --exclude {1}",
                    name_asker(asker), names.back(), path, installed.policy.name));
  }
  return names;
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

/// What a library looked for and did not get may be why a step failed. On its own it is no fault.
void explain_failures(ProbeRun& run) {
  if (run.problems.empty()) return;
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

void judge_guard(ProbeRun& run) {
  if (!run.events.contains(Event::guarded))
    run.obstacle =
        "the loader did not take the clean room's audit library, so leaks from the host would go unseen";
}

void judge_ending(const InstalledArtifact& installed, const io::Outcome& outcome, ProbeRun& run) {
  if (outcome.ok() && run.events.contains(Event::done)) {
    if (!installed.graph.is_windows()) judge_guard(run);
    return;
  }
  const auto [file, step] = cut_field(run.events.last(Event::step));
  run.problems.push_back({.text = fmt::format("the probe {} during: {}", describe_ending(installed, outcome),
                                              step.empty() ? "start-up" : step),
                          .file = file,
                          .ended_the_run = true});
}

void judge_runtimes(ProbeRun& run) {
  for (const auto& [event, runtime] : {std::pair{Event::hip_runtime, "HIP"}, {Event::hsa_runtime, "HSA"}}) {
    const Strings copies = run.events.all(event);
    if (copies.size() > 1)
      run.add_problem(
          fmt::format("two {} runtimes are in one process: {}", runtime, io::join(copies, " and ")));
  }
}

/// What a limit of this machine has caused says nothing of the artifact.
void judge_limits(ProbeRun& run) {
  std::erase_if(run.problems, [&](const Problem& problem) {
    const std::string limit =
        find_limit_behind(problem.ended_the_run ? problem.text + run.output : problem.text);
    if (limit.empty()) return false;
    run.obstacle = fmt::format("a limit of this machine stopped it: {}\n{}", limit, problem.text);
    return run.is_limited = true;
  });
  if (const std::string limit = describe_memory_limit(); !run.problems.empty() && !limit.empty())
    run.notes.push_back("a limit of this machine may be the cause: " + limit);
}

std::string at_most(Strings lines) {
  if (lines.size() > kMostLines) {
    lines[kMostLines] = fmt::format("and {} more", lines.size() - kMostLines);
    lines.resize(kMostLines + 1);
  }
  return io::join(lines, "\n");
}

}  // namespace

std::string describe_ending(const InstalledArtifact& installed, const io::Outcome& outcome) {
  return outcome.timed_out
             ? fmt::format("did not finish in {} s (see --timeout)", installed.options.timeout_seconds)
             : outcome.describe();
}

std::string ProbeRun::describe_trouble() const {
  Strings lines;
  for (const Problem& problem : problems) add_once(lines, problem.text);
  append(lines, notes);
  const std::string prefix = root + "/";
  if (problems.empty()) return io::replace_all(obstacle, prefix, "");
  return io::replace_all(at_most(lines), prefix, "") + quote_output(io::replace_all(output, prefix, ""));
}

Check ProbeRun::conclude(Kind kind, const std::string& detail) const {
  if (!problems.empty()) return failed(kind, describe_trouble());
  if (!obstacle.empty()) return skipped(kind, describe_trouble());
  return passed(kind,
                io::replace_all(notes.empty() ? detail : detail + "\n" + at_most(notes), root + "/", ""));
}

ProbeRun judge_probe(const InstalledArtifact& installed, Pairs<Event> events, const io::Outcome& outcome) {
  ProbeRun run{.events = std::move(events), .output = outcome.output, .root = installed.root};
  const auto happened = [&](Event event) { return run.events.contains(event); };
  const std::array failures = {Event::fault, Event::unbound, Event::import_refused, Event::import_raised};
  const bool survived = outcome.ok() && std::ranges::none_of(failures, happened);
  const Strings refused =
      judge_library_leaks(installed, run, !survived || !tolerates_failed_dlopen(installed));
  judge_file_leaks(installed, run);
  judge_outcomes(installed, refused, run);
  judge_ending(installed, outcome, run);
  judge_runtimes(run);
  judge_limits(run);
  explain_failures(run);
  return run;
}

ProbeRun judge_program(const InstalledArtifact& installed, Pairs<Event> events, const io::Outcome& outcome) {
  ProbeRun run{.events = std::move(events), .output = outcome.output, .root = installed.root};
  judge_library_leaks(installed, run, !outcome.ok() || !tolerates_failed_dlopen(installed));
  judge_file_leaks(installed, run);
  if (!outcome.ok())
    run.problems.push_back(
        {.text = "the program " + describe_ending(installed, outcome), .ended_the_run = true});
  if (const Strings sought = run.events.all(Event::sought); !outcome.ok() && !sought.empty()) {
    const std::string name = cut_field(sought[0]).first;
    const auto ended_the_run = [](const Problem& problem) { return problem.ended_the_run; };
    // The loader's own words, when it stops a program before its start.
    if (io::contains(outcome.output, "error while loading shared libraries: " + name)) {
      std::erase_if(run.problems, ended_the_run);
      run.obstacle = describe_absence(name);
    }
  }
  if (outcome.ok() && !run.events.contains(Event::guarded))
    run.notes.emplace_back("it is linked statically, so the clean room could not watch it");
  judge_limits(run);
  explain_failures(run);
  return run;
}

ProbeRun judge_listing(const InstalledArtifact& installed, Pairs<Event> events, const io::Outcome& outcome) {
  ProbeRun run{.events = std::move(events), .output = outcome.output, .root = installed.root};
  judge_library_leaks(installed, run);
  // The loader lists what is wrong in these words, and still exits with 0.
  const Strings absent = absent_externals(installed);
  Strings unbound;
  for (const std::string& text : io::words(outcome.output, "\n")) {
    const std::string line(io::trim(text));
    const std::string name = line.substr(0, line.find(" => not found"));
    if (has(absent, name)) {
      run.obstacle = describe_absence(name);
    } else if (io::contains(line, "not found")) {
      run.add_problem(line);
    } else if (io::contains(line, "undefined symbol")) {
      unbound.push_back(line);
    }
  }
  // A library that is absent may be what defines them.
  if (!run.obstacle.empty()) unbound.clear();
  for (const std::string& line : unbound) run.add_problem(line);
  if (outcome.ok()) judge_guard(run);
  if (!outcome.ok()) run.add_problem("the loader " + outcome.describe() + quote_output(outcome.output));
  judge_limits(run);
  return run;
}

}  // namespace rocwheel::verify
