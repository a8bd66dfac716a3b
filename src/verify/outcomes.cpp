// A step is judged by how it ended, and by what the loader and the interpreter recorded during it.

#include "policy/requirement.hpp"
#include "verify/machine.hpp"
#include "verify/probe_run.hpp"

namespace rocwheel::verify {
namespace {

using probe::cut_field;

/// The records of one import or dlopen.
struct Step {
  std::string unfound_library = {};  ///< What the loader last sought, if that search failed.
  std::string unmet = {};            ///< What a repair's loader or the interpreter lacked.
  std::string absent_module = {};
};

class Outcomes {
 public:
  Outcomes(const InstalledArtifact& installed, const Strings& leaks, ProbeRun& run)
      : installed_(installed), leaks_(leaks), run_(run), lacking_(absent_externals(installed)) {
    for (const std::string& event : run.events.all(Event::requirement_absent)) {
      const auto [name, marker] = cut_field(event);
      absent_requirements_.push_back({.name = name, .marker = marker});
    }
    installed.for_each_edge([&](const scan::Edge& edge) {
      const std::string& provider = edge.decision.assumed_from;
      // Where the requirement is installed, the loader has the last word.
      if (is_assumed(installed, edge) && run.events.contains(Event::requirements_read) &&
          !has(absent_requirements_, provider, &policy::Requirement::name))
        std::erase(lacking_, edge.need.name);
      if (!edge.decision.provider.empty()) lent_.push_back(edge.need.name);
      if (is_assumed(installed, edge)) assumed_[edge.need.name] = provider;
    });
    for (const std::string& event : run.events.all(Event::unbound))
      unbound_.push_back(cut_field(event).first);
  }

  void hear(Event event, const std::string& value) {
    const auto [name, detail] = cut_field(value);
    if (event == Event::step) step_ = {};
    if (event == Event::sought || event == Event::leak) step_.unfound_library = io::file_name(name);
    if (event == Event::inside || event == Event::found) step_.unfound_library.clear();
    if (event == Event::import_unmet) step_.unmet = value;
    if (event == Event::stopped_by) step_.absent_module = name;
    if (event == Event::raised) judge_import(name, detail);
    if (event == Event::unbound || (event == Event::refused_alone && !has(unbound_, name)))
      judge_failure({without_name(detail, name), name, event, "dlopen " + name});
    if (event == Event::ended_alone) judge_ending(name, detail);
    if (event == Event::fault) run_.problems.push_back({detail, name});
    if (event == Event::remark) run_.notes.push_back(value);
    if (event == Event::needs_program)
      run_.notes.push_back(name + " opens only as a plug-in, with the programs' libraries loaded");
    if (event == Event::provider_lacks)
      run_.add_problem(
          fmt::format("{}, but does not hold {}. Vendor what it lacks with a policy rule, or install the "
                      "build that the wheel is meant for",
                      name, detail));
    if (event == Event::unmet)
      skip(value + "\nInstall that here, or name an environment that has it with --python");
    if (event == Event::obstacle) skip(value);
  }

 private:
  void skip(const std::string& reason) {
    if (run_.obstacle.empty()) run_.obstacle = reason;
  }

  /// The loader names a file by its path if it was opened so, and by its name if another links it.
  static std::string without_name(const std::string& error, const std::string& file) {
    return error.starts_with(file + ": ") ? error.substr(file.size() + 2) : error;
  }

  void judge_ending(const std::string& file, const std::string& ending) {
    const auto [signal, exit_code] = cut_field(ending);
    const io::Outcome outcome{.exit_code = static_cast<int>(io::parse_number(exit_code).value_or(0)),
                              .signal = static_cast<int>(io::parse_number(signal).value_or(0))};
    const std::string text = "the process " + outcome.describe();
    if (!blame_limit(find_limit_behind(outcome), text, run_))
      run_.problems.push_back({text, file, Event::ended_alone, "dlopen " + file});
  }

  /// A failure stands unless the machine is shown to lack what it needed.
  void judge_failure(Problem problem) {
    const std::string& library = step_.unfound_library;
    if (has(leaks_, library) || (has_lender_failed_ && has(lent_, library))) return;
    if (has(lacking_, library) && assumed_.contains(library)) {
      skip(fmt::format("{} is assumed to come with {}, which is not installed\n{}", library,
                       assumed_.at(library), kInstallAdvice));
    } else if (has(lacking_, library)) {
      skip(describe_absence(library));
    } else if (!blame_limit(find_limit_too_low_for(installed_), problem.text, run_)) {
      run_.problems.push_back(std::move(problem));
    }
  }

  void judge_import(const std::string& module, const std::string& error) {
    const std::string subject = "import " + module;
    const std::string absent = io::project_name(step_.absent_module.substr(0, step_.absent_module.find('.')));
    // A distribution's name says little of its modules. But one with a marker may not apply here at all.
    const auto may_hold_it = [&](const policy::Requirement& requirement) {
      return !requirement.is_optional() && (requirement.marker.empty() || requirement.name == absent);
    };
    if (!step_.unmet.empty()) {
      skip(fmt::format("{}: {}\nInstall that here, or name an environment that has it with --python", subject,
                       step_.unmet));
    } else if (absent.empty()) {
      judge_failure({error, "", Event::raised, subject});
    } else if (std::ranges::any_of(absent_requirements_, may_hold_it)) {
      skip(fmt::format("{}: No module named '{}'\n{}", subject, step_.absent_module, kInstallAdvice));
    } else if (io::contains(module, ".") &&
               std::ranges::any_of(absent_requirements_, &policy::Requirement::is_optional)) {
      run_.notes.push_back(describe_lack_of_extra(module, step_.absent_module));
    } else {
      run_.problems.push_back(
          {fmt::format("{}. All that the wheel requires is installed, so add what has {} to its "
                       "requirements. If that is what imports it, as with a plug-in, say so with imported_by "
                       "in a policy",
                       error, step_.absent_module),
           "", Event::stopped_by, subject});
    }
  }

  const InstalledArtifact& installed_;
  const Strings& leaks_;
  ProbeRun& run_;
  Strings lacking_, lent_, unbound_;
  std::map<std::string, std::string> assumed_;  ///< The requirement that each library is taken to come with.
  std::vector<policy::Requirement> absent_requirements_;
  Step step_;
  /// What a lender lacks has been said, in its own words.
  bool has_lender_failed_ = run_.events.contains(Event::unmet) || run_.events.contains(Event::provider_lacks);
};

}  // namespace

std::string describe_absence(const std::string& library) {
  return library + " is to come from outside, and this machine does not have it";
}

std::string describe_lack_of_extra(const std::string& module, const std::string& absent) {
  return fmt::format("import {} was skipped: it needs {}, and the wheel's extras are not installed", module,
                     absent);
}

bool blame_limit(const std::string& limit, const std::string& failure, ProbeRun& run) {
  if (limit.empty()) return false;
  run.obstacle = fmt::format("a limit of this machine stopped it: {}\n{}", limit, failure);
  return run.is_limited = true;
}

void judge_outcomes(const InstalledArtifact& installed, const Strings& leaks, ProbeRun& run) {
  Outcomes outcomes(installed, leaks, run);
  run.events.for_each([&](Event event, const std::string& value) { outcomes.hear(event, value); });
}

}  // namespace rocwheel::verify
