#include "probe_run.hpp"

#include <array>
#include <set>

#include "facts.hpp"
#include "rocwheel/io/path.hpp"

namespace rocwheel::verify {
namespace {

using probe::cut_field;

constexpr std::size_t kMostLines = 10;

std::string name_asker(const std::string& asker) {
  const bool is_code = asker.empty() || io::matches_any({"*/_ctypes*", "*/libffi*"}, asker);
  return is_code ? "the artifact's code" : io::normal_path(asker);
}

/// Returns the names of the libraries that were refused.
Strings judge_library_leaks(const Subject& subject, ProbeRun& run, bool are_faults = true) {
  // A copy on the host that the search merely passed on its way to the artifact's own is no leak.
  std::set<std::string> harmless;
  for (const std::string& event : run.events.all("inside"))
    harmless.insert(io::file_name(cut_field(event).first));
  subject.graph.for_each_shipped_edge([&](const scan::Node&, const scan::Edge& edge) {
    if (!edge.required && !edge.target) harmless.insert(edge.need.name);
  });
  Strings names;
  for (const std::string& event : run.events.all("leak")) {
    const auto [path, asker] = cut_field(event);
    if (!harmless.insert(io::file_name(path)).second) continue;
    names.push_back(io::file_name(path));
    if (!are_faults) {
      run.notes.push_back(
          fmt::format("{} asked for the host's {}, and did without it", name_asker(asker), names.back()));
      continue;
    }
    run.add_problem(
        fmt::format("{0} asked for {1}, which only the host has ({2}), and which the policy \"{3}\" does not "
                    "allow from outside. Vendor it with --include {1}, or allow it with --exclude {1}",
                    name_asker(asker), names.back(), path, subject.policy.name));
  }
  return names;
}

/// auditwheel's rules say nothing of dlopen. Under them, a library that is tried and done without is no
/// fault. They are also all that another tool's manylinux wheel has promised, if it has nothing to do with a
/// GPU.
bool may_do_without(const Subject& subject) {
  if (!subject.policy.use_catalogue) return true;
  const archive::Artifact& artifact = subject.artifact;
  const bool is_manylinux = artifact.wheel && artifact.wheel->name.platforms[0].starts_with("manylinux");
  const bool is_ours = artifact.find(artifact.metadata_folder() + "/rocwheel.json") != nullptr;
  return is_manylinux && !is_ours && vendor_of(subject) == Vendor::none;
}

/// The paths of these events, by who asked for them.
std::map<std::string, Strings> paths_by_asker(const ProbeRun& run, std::string_view key) {
  std::map<std::string, Strings> paths;
  for (const std::string& event : run.events.all(key)) {
    const auto [path, asker] = cut_field(event);
    add_once(paths[name_asker(asker)], io::normal_path(path));
  }
  return paths;
}

/// A header of the host's that the compiler merely passed on its way to the artifact's own is no leak.
bool is_shipped_header(const Subject& subject, const std::string& path) {
  const std::string ending = "/" + io::file_name(path);
  const auto is_copy = [&](const archive::Member& member) { return member.path.ends_with(ending); };
  return io::matches_any(verification_facts().headers, path) &&
         std::ranges::any_of(subject.artifact.members, is_copy);
}

void judge_file_leaks(const Subject& subject, ProbeRun& run) {
  for (auto [asker, paths] : paths_by_asker(run, "file-leak")) {
    std::erase_if(paths, [&](const std::string& path) { return is_shipped_header(subject, path); });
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
  for (const auto& [asker, paths] : paths_by_asker(run, "hidden"))
    run.notes.push_back(
        fmt::format("{} looked for the host's {}, which was hidden", asker, io::abridge(paths, 3)));
  for (auto [asker, paths] : paths_by_asker(run, "absent")) {
    const auto is_its = [&, &file = asker](const Problem& problem) {
      return io::normal_path(problem.file) == file;
    };
    if (std::ranges::none_of(run.problems, is_its)) continue;
    std::ranges::reverse(paths);
    run.notes.push_back(fmt::format("{} looked in vain for {}", asker, io::abridge(paths, 4)));
  }
}

/// The files that link, however indirectly, a library that this machine lacks.
std::set<std::string> files_needing(const Subject& subject, const Strings& lacking) {
  const std::vector<scan::Node>& nodes = subject.graph.nodes;
  const auto is_linked = [](const scan::Edge& edge) { return edge.need.link == scan::Link::needed; };
  const auto is_lacking = [&](const scan::Edge& edge) { return has(lacking, edge.need.name); };
  const auto lacks = [&](scan::NodeId id) { return std::ranges::any_of(nodes[id].edges, is_lacking); };
  std::set<std::string> files;
  for (scan::NodeId id = 0; id < nodes.size() && !lacking.empty(); ++id) {
    if (std::ranges::any_of(subject.graph.closure(id, is_linked), lacks))
      files.insert(subject.path_of(nodes[id]));
  }
  return files;
}

std::string absence_of(const std::string& library) {
  return library + " is to come from outside, and this machine does not have it";
}

/// The loader's message for each file that did not open, and the files that had it.
std::map<std::string, Strings> group_unbound(const Subject& subject, ProbeRun& run) {
  const Strings lacking = run.events.all("lacking");
  const std::set<std::string> excused = files_needing(subject, lacking);
  std::map<std::string, Strings> files;
  const Strings events = run.events.all("unbound");
  const auto is_given = [&](const std::string& message) {
    return std::ranges::any_of(events,
                               [&](const std::string& event) { return cut_field(event).second == message; });
  };
  for (const std::string& event : events) {
    auto [path, message] = cut_field(event);
    if (excused.contains(path)) {
      run.obstacle = absence_of(lacking[0]);
      continue;
    }
    // The loader names a file by its path if it was opened so, and by its name if another links it.
    if (message.starts_with(path + ": ")) {
      const std::string as_linked = io::file_name(path) + message.substr(path.size());
      message = is_given(as_linked) ? as_linked : message.substr(path.size() + 2);
    }
    add_once(files[message], path);
  }
  return files;
}

/// One cause is said once, however many modules and files it stops.
void judge_loading(const Subject& subject, const Strings& refused, ProbeRun& run) {
  std::map<std::string, Strings> unbound = group_unbound(subject, run);
  std::map<std::string, Strings> not_imported;
  for (const std::string& event : run.events.all("import-error"))
    not_imported[cut_field(event).second].push_back(cut_field(event).first);
  // The loader's message about a library starts with its name.
  const auto is_of_a_leak = [&](const auto& group) {
    return std::ranges::any_of(
        refused, [&](const std::string& name) { return io::contains(group.first, name + ": "); });
  };
  std::erase_if(unbound, is_of_a_leak);
  std::erase_if(not_imported, is_of_a_leak);
  for (const auto& [error, modules] : not_imported) {
    std::string text = fmt::format("import {}: {}", io::abridge(modules, 3), error);
    const auto same =
        std::ranges::find_if(unbound, [&](const auto& group) { return text.ends_with(group.first); });
    if (same != unbound.end()) {
      if (same->second.size() > 1) text += fmt::format(" (in {} files)", same->second.size());
      unbound.erase(same);
    }
    run.add_problem(text);
  }
  for (const auto& [message, files] : unbound)
    run.add_problem(fmt::format("dlopen {}: {}", io::abridge(files, 2), message));
  for (const std::string& event : run.events.all("crashed-alone")) {
    const auto [path, signal] = cut_field(event);
    const io::Outcome crash{.signal = static_cast<int>(io::parse_number(signal).value_or(0))};
    run.add_problem(fmt::format("a process that opened only {} {}", path, crash.describe()));
  }
}

void note_private_modules(ProbeRun& run) {
  std::map<std::string, Strings> modules;
  for (const std::string& event : run.events.all("import-note"))
    modules[cut_field(event).second].push_back(cut_field(event).first);
  for (const auto& [error, names] : modules)
    run.notes.push_back(fmt::format("{} bound, but importing it directly gave {}", io::abridge(names, 2),
                                    error.substr(0, 200)));
}

/// Returns whether one of them lacks a library.
bool judge_providers(ProbeRun& run) {
  for (const std::string& event : run.events.all("provider-lacks")) {
    const Strings fields = io::split(event, "\n");
    run.add_problem(
        fmt::format("{} is installed ({}), but does not hold {}. Vendor what it lacks with a policy rule, or "
                    "install the build that the wheel is meant for",
                    fields.at(0), fields.at(1), io::abridge({fields.begin() + 2, fields.end()}, 4)));
  }
  return run.events.contains("provider-lacks");
}

void judge_guard(ProbeRun& run) {
  if (!run.events.contains("guarded"))
    run.obstacle =
        "the loader did not take the clean room's audit library, so leaks from the host would go unseen";
}

void judge_ending(const Subject& subject, const io::Outcome& outcome, ProbeRun& run) {
  if (outcome.ok() && run.events.contains("done")) {
    judge_guard(run);
    return;
  }
  const auto [file, step] = cut_field(run.events.last("step"));
  const std::string late =
      fmt::format("did not finish in {} s (see --timeout)", subject.options.timeout_seconds);
  run.problems.push_back(
      {fmt::format("the probe {} during: {}", outcome.timed_out ? late : outcome.describe(),
                   step.empty() ? "start-up" : step),
       file});
}

void judge_runtimes(ProbeRun& run) {
  for (const char* runtime : {"HIP", "HSA"}) {
    const Strings copies = run.events.all(runtime);
    if (copies.size() > 1)
      run.add_problem(
          fmt::format("two {} runtimes are in one process: {}", runtime, io::join(copies, " and ")));
  }
}

std::string at_most(Strings lines) {
  if (lines.size() > kMostLines) {
    lines[kMostLines] = fmt::format("and {} more", lines.size() - kMostLines);
    lines.resize(kMostLines + 1);
  }
  return io::join(lines, "\n");
}

}  // namespace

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

ProbeRun judge_probe(const Subject& subject, probe::Pairs events, const io::Outcome& outcome) {
  ProbeRun run{.events = std::move(events), .output = outcome.output, .root = subject.root};
  if (judge_providers(run)) return run;
  const auto happened = [&](const char* key) { return run.events.contains(key); };
  const bool survived =
      outcome.ok() && std::ranges::none_of(std::array{"fail", "unbound", "import-error"}, happened);
  const Strings refused = judge_library_leaks(subject, run, !survived || !may_do_without(subject));
  judge_file_leaks(subject, run);
  judge_loading(subject, refused, run);
  for (const std::string& event : run.events.all("fail"))
    run.problems.push_back({cut_field(event).second, cut_field(event).first});
  judge_ending(subject, outcome, run);
  judge_runtimes(run);
  append(run.notes, run.events.all("note"));
  explain_failures(run);
  if (run.problems.empty()) note_private_modules(run);
  if (run.events.contains("unmet"))
    run.obstacle =
        run.events.all("unmet")[0] + "\nInstall that here, or name an environment that has it with --python";
  if (run.obstacle.empty()) run.obstacle = run.events.last("skip");
  return run;
}

ProbeRun judge_listing(const Subject& subject, probe::Pairs events, const io::Outcome& outcome) {
  ProbeRun run{.events = std::move(events), .output = outcome.output, .root = subject.root};
  judge_library_leaks(subject, run);
  for (const std::string& name : absent_externals(subject)) {
    if (io::contains(outcome.output, name + " => not found")) run.obstacle = absence_of(name);
  }
  // The loader lists what is wrong in these words, and still exits with 0.
  for (const std::string& line : run.obstacle.empty() ? io::words(outcome.output, "\n") : Strings{}) {
    if (io::contains(line, "not found") || io::contains(line, "undefined symbol"))
      run.add_problem(std::string(io::trim(line)));
  }
  if (outcome.ok()) judge_guard(run);
  if (!outcome.ok()) run.add_problem("the loader " + outcome.describe() + quote_output(outcome.output));
  return run;
}

}  // namespace rocwheel::verify
