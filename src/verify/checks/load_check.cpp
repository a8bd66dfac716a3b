// The load check: every module imports, every library opens, and every program links.

#include <set>

#include "verify/checks/checks.hpp"
#include "verify/jobs.hpp"

namespace rocwheel::verify {
namespace {

/// Returns how many there are.
std::size_t link_programs(const InstalledArtifact& installed, const CleanRoom& room, ProbeRun& run) {
  std::size_t programs = 0;
  std::map<std::string, Strings> stopped;
  for (const scan::Node& node : installed.nodes()) {
    if (!node.is_own() || !node.binary->is_program || node.binary->needs.empty()) continue;
    ++programs;
    const ProbeRun linked = room.link(node);
    for (const Problem& problem : linked.problems) add_once(stopped[problem.text], node.member);
    if (run.obstacle.empty()) run.obstacle = linked.obstacle;
  }
  for (const auto& [problem, members] : stopped)
    run.add_problem(fmt::format("{}: {}", io::abridge(members, 3), problem));
  return programs;
}

std::size_t count_libraries(const InstalledArtifact& installed) {
  return static_cast<std::size_t>(std::ranges::count_if(installed.nodes(), [](const scan::Node& node) {
    return node.is_own() && node.binary->is_dynamic && !node.binary->is_program && node.module.empty();
  }));
}

/// The extension modules, and the packages that stand for libraries.
std::size_t count_imported(const InstalledArtifact& installed, const ProbeRun& run) {
  Strings counted = packages_around_libraries(installed);
  for (const scan::Node& node : installed.nodes()) counted.push_back(node.module);
  const Strings imported = run.events.all(Event::imported);
  return static_cast<std::size_t>(
      std::ranges::count_if(std::set(imported.begin(), imported.end()),
                            [&](const std::string& name) { return has(counted, name); }));
}

/// A package may swallow the error of a module that is not installed, and raise its own later. If it raises
/// the same with a stand-in for that module, the absence was not the cause.
bool fails_for_lack_of_requirement(const CleanRoom& room, Pairs<Job> job, const ProbeRun& run) {
  if (!run.events.contains(Event::missed) || !run.events.contains(Event::requirement_absent)) return false;
  for (const std::string& module : run.events.all(Event::missed)) job.add(Job::stand_in, module);
  const Strings errors = run.events.all(Event::import_raised);
  const Strings again = room.run(job).events.all(Event::import_raised);
  return std::ranges::find_first_of(errors, again) == errors.end();
}

/// Takes back the problems that raising made. Those of the loader stand.
void blame_requirements(ProbeRun& run) {
  std::erase_if(run.problems, [](const Problem& problem) { return problem.event == Event::import_raised; });
  const auto [module, error] = probe::cut_field(run.events.last(Event::import_raised));
  run.obstacle = fmt::format("import {}: {}\nIt asked for {}, which is not installed. {}", module, error,
                             io::abridge(run.events.all(Event::missed), 3), kInstallAdvice);
}

/// One that needs what this machine lacks is no fault, and does not make the check a skip.
void load_back_ends(const InstalledArtifact& whole, const CleanRoom& room, ProbeRun& run) {
  Strings opened, untried, others;
  for (const InstalledArtifact& part : list_back_ends(whole)) {
    const ProbeRun own = room.run(job_for_everything(part));
    if (!own.problems.empty()) {
      run.add_problem(own.describe_trouble());
      continue;
    }
    if (own.is_limited) run.obstacle = own.obstacle;
    (own.obstacle.empty() ? opened : untried).push_back(io::file_name(name_of_back_end(part)));
  }
  for (const scan::BackEnd& back_end : whole.graph.back_ends) {
    if (back_end.is_left_alone())
      others.push_back(io::file_name(whole.graph.nodes[back_end.roots[0]].member));
  }
  const auto note = [&](std::string_view what, const Strings& names) {
    if (!names.empty()) run.notes.push_back(fmt::format("back ends {}: {}", what, io::abridge(names, 8)));
  };
  note("opened, each in its own process", opened);
  note("skipped, since this machine lacks what they need", untried);
  note("skipped, since they are for another vendor's GPUs", others);
}

}  // namespace

LoadResult check_load(const InstalledArtifact& whole, const CleanRoom& room) {
  const InstalledArtifact installed = common_part(whole);
  const Pairs<Job> job = job_for_everything(installed);
  ProbeRun run = run_with_gpu_if_demanded(installed, room, job);
  const bool lacks_requirement = fails_for_lack_of_requirement(room, job, run);
  if (lacks_requirement) blame_requirements(run);
  const Strings packages = packages_around_libraries(installed);
  if (!room.has_python() && !packages.empty() && run.obstacle.empty()) {
    run.obstacle = fmt::format(
        "its libraries open, but no Python that suits it was found to import {}. Name one with --python",
        packages[0]);
  }
  Strings done = {"imported " + io::count_of(count_imported(installed, run), "module"),
                  "opened " + io::count_of(count_libraries(installed), "library", "libraries")};
  const std::size_t programs = link_programs(installed, room, run);
  if (programs != 0) done.push_back("linked " + io::count_of(programs, "program"));
  load_back_ends(whole, room, run);
  // Another check may show what a refused library was needed for.
  const bool only_leaks = run.events.contains(Event::leak) && !run.events.contains(Event::unbound);
  std::string detail = io::join(done, ", ") + ", with all symbols bound";
  if (programs == 0) {
    detail += " and no leak from the host";
  } else if (installed.options.program.empty()) {
    detail += ". What a program opens once it runs is checked only by --run-program";
  }
  return {run.conclude(Kind::load, detail), !lacks_requirement && (run.problems.empty() || only_leaks)};
}

}  // namespace rocwheel::verify
