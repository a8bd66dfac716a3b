#include "verify/probe_run.hpp"

#include <array>

#include "verify/machine.hpp"

namespace rocwheel::verify {
namespace {

constexpr std::size_t kMostLines = 10;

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
  const std::string text = fmt::format("the probe {} during: {}", describe_ending(installed, outcome),
                                       step.empty() ? "start-up" : step);
  run.blame(find_limit_behind(outcome), {text, file, Event::done});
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

void ProbeRun::blame(const std::string& limit, Problem problem) {
  if (limit.empty()) {
    problems.push_back(std::move(problem));
  } else {
    obstacle = fmt::format("a limit of this machine stopped it: {}\n{}", limit, problem.text);
    is_limited = true;
  }
}

void ProbeRun::absorb(const ProbeRun& other) {
  if (problems.empty() && !other.problems.empty()) output = other.output;
  append(problems, other.problems);
  for (const std::string& note : other.notes) add_once(notes, note);
  if (obstacle.empty()) obstacle = other.obstacle;
  is_limited = is_limited || other.is_limited;
}

std::string ProbeRun::describe_trouble() const {
  const std::string prefix = root + "/";
  if (problems.empty()) return io::replace_all(obstacle, prefix, "");
  Strings causes, lines;
  std::map<std::string, Strings> subjects;
  for (const Problem& problem : problems) {
    // An import that the loader stopped quotes the loader's error.
    const auto quotes = [&](const std::string& cause) { return cause.ends_with(problem.text); };
    const std::string* said = find_where(causes, quotes);
    const std::string cause = said != nullptr ? *said : causes.emplace_back(problem.text);
    if (!problem.subject.empty()) add_once(subjects[cause], problem.subject);
  }
  for (const std::string& cause : causes)
    lines.push_back(subjects[cause].empty() ? cause : io::abridge(subjects[cause], 3) + ": " + cause);
  append(lines, notes);
  return io::replace_all(at_most(lines), prefix, "") + quote_failure(io::replace_all(output, prefix, ""));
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
  const std::array failures = {Event::fault, Event::unbound, Event::raised};
  const bool survived = outcome.ok() && std::ranges::none_of(failures, happened);
  judge_outcomes(installed, judge_leaks(installed, survived, run), run);
  judge_ending(installed, outcome, run);
  explain_failures(run);
  return run;
}

ProbeRun judge_program(const InstalledArtifact& installed, Pairs<Event> events, const io::Outcome& outcome) {
  constexpr int kLoaderFailed = 127;
  ProbeRun run{.events = std::move(events), .output = outcome.output, .root = installed.root};
  const std::string ending = "the program " + describe_ending(installed, outcome);
  if (outcome.exit_code == kLoaderFailed) run.events.add(Event::unbound, "\n" + ending);
  judge_outcomes(installed, judge_leaks(installed, outcome.ok(), run), run);
  if (!outcome.ok() && outcome.exit_code != kLoaderFailed) run.blame(find_limit_behind(outcome), {ending});
  if (outcome.ok() && !run.events.contains(Event::guarded))
    run.notes.emplace_back("it is linked statically, so the clean room could not watch it");
  explain_failures(run);
  return run;
}

ProbeRun judge_listing(const InstalledArtifact& installed, Pairs<Event> events, const io::Outcome& outcome) {
  ProbeRun run{.events = std::move(events), .output = outcome.output, .root = installed.root};
  judge_leaks(installed, false, run);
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
  return run;
}

}  // namespace rocwheel::verify
