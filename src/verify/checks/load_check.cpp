// The load check: every binary opens, every public module imports, and every program links.

#include "verify/checks/checks.hpp"
#include "verify/jobs.hpp"

namespace rocwheel::verify {
namespace {

/// Returns how many there are.
std::size_t link_programs(const InstalledArtifact& installed, const CleanRoom& room, ProbeRun& run) {
  std::size_t programs = 0;
  for (const scan::Node& node : installed.nodes()) {
    if (!node.is_own() || !node.binary->is_program || node.binary->needs.empty()) continue;
    ++programs;
    const ProbeRun linked = room.link(node);
    for (const Problem& problem : linked.problems)
      run.problems.push_back({.text = problem.text, .subject = node.member});
    if (run.obstacle.empty()) run.obstacle = linked.obstacle;
  }
  return programs;
}

/// A binary that does not open by itself is sound if the user's import prepares the way for it.
ProbeRun open_after_imports(const InstalledArtifact& installed, const CleanRoom& room,
                            const Imports& imports) {
  ProbeRun alone = room.run(job_for_opening(installed));
  if (alone.went_well()) return alone;
  // Only a binary's own package speaks for it. One that has none may be for any.
  const scan::PythonPackages packages(installed.artifact);
  Strings after;
  for (const scan::Node* root : list_roots(installed)) {
    const std::string package = package_around(*root, packages);
    for (const std::string& entry : imports.entries) {
      if (package == entry || (package.empty() && !installed.is_vendors(*root))) add_once(after, entry);
    }
  }
  ProbeRun run = after.empty() ? alone : room.run(job_for_opening(installed, after));
  std::erase_if(run.problems, [&](const Problem& problem) {
    // An import that was skipped might have loaded the artifact's other libraries first.
    const bool is_unknown = problem.event == Event::refused_alone && !imports.run.obstacle.empty();
    return is_unknown || (problem.event != Event::done && imports.importers.contains(problem.file));
  });
  for (const Problem& problem : alone.problems) {
    if (run.problems.empty() && imports.importers.contains(problem.file))
      add_once(run.notes, fmt::format("{} does not load directly, and does when {} is imported", problem.file,
                                      imports.importers.at(problem.file)[0]));
  }
  if (has(run.problems, Event::refused_alone, &Problem::event) && !run.events.contains(Event::unbound)) {
    run.notes.emplace_back(
        "It loads once the artifact's other libraries are loaded. Link them with a search path that leads to "
        "them. If your code loads one first, list it under loaded_first in a policy");
  }
  return run;
}

/// One that needs what this machine lacks is no fault, and does not make the check a skip.
/// Returns how many were opened.
std::size_t load_back_ends(const InstalledArtifact& whole, const CleanRoom& room, ProbeRun& run) {
  Strings opened, untried, others;
  for (const InstalledArtifact& part : list_back_ends(whole)) {
    const ProbeRun own = room.run(job_for_opening(part));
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
  return opened.size();
}

}  // namespace

LoadResult check_load(const InstalledArtifact& whole, const CleanRoom& room) {
  const InstalledArtifact installed = common_part(whole);
  const Strings entries = list_entries(installed);
  const Imports imports =
      room.has_python() ? import_as_user(installed, room) : Imports{{.root = installed.root}};
  const ProbeRun opening = open_after_imports(installed, room, imports);
  ProbeRun run = imports.run;
  // What a lender lacks is the cause of whatever the imports then met.
  if (opening.events.contains(Event::provider_lacks)) run = {.root = installed.root};
  run.absorb(opening);
  const auto refuses_import = [](const Problem& problem) {
    return problem.event == Event::raised && problem.text.starts_with("ImportError") &&
           !io::contains(problem.subject, ".");
  };
  if (opening.problems.empty() && std::ranges::any_of(run.problems, refuses_import))
    run.notes.emplace_back(
        "If only another package may import it, name that one under [imported_by] in a policy");
  if (!room.has_python() && !entries.empty() && run.obstacle.empty()) {
    run.obstacle = fmt::format(
        "its libraries open, but no Python that suits it was found to import {}. Name one with --python",
        entries[0]);
  }
  Strings done = {"imported " + io::count_of(imports.modules.size(), "module"),
                  "opened " + io::count_of(list_openable(installed).size(), "binary", "binaries")};
  const std::size_t programs = link_programs(installed, room, run);
  if (programs != 0) done.push_back("linked " + io::count_of(programs, "program"));
  const bool has_linked = programs != 0 && run.obstacle.empty();
  const bool has_opened =
      load_back_ends(whole, room, run) != 0 || has_linked || opening.events.contains(Event::bound);
  std::string detail = io::join(done, ", ") + ", with all symbols bound";
  if (programs == 0) {
    detail += " and no leak from the host";
  } else if (installed.options.program.empty()) {
    detail += ". What a program opens once it runs is checked only by --run-program";
  }
  Check check = run.conclude(Kind::load, detail);
  check.opened_binaries = has_opened;
  // Another check may show what a refused library was needed for.
  const auto is_leak = [](const Problem& problem) { return problem.event == Event::leak; };
  return {check, run.problems.empty() || (std::ranges::all_of(run.problems, is_leak) &&
                                          !opening.events.contains(Event::unbound))};
}

}  // namespace rocwheel::verify
