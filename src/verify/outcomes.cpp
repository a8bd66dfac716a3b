// A step is judged by how it ended, and by what the loader and the interpreter recorded during it.

#include "policy/requirement.hpp"
#include "verify/machine.hpp"
#include "verify/probe_run.hpp"

namespace rocwheel::verify {
namespace {

constexpr const char* kInstallAdvice =
    "Pass --install-requirements, or name an environment that has it with --python";

/// The records of one import or dlopen.
struct Step {
  std::string unfound_library = {};  ///< What the loader last sought, if that search failed.
  std::string unmet = {};            ///< What a repair's loader or the interpreter lacked.
  std::string absent_module = {};
};

std::vector<policy::Requirement> list_absent_requirements(const InstalledArtifact& installed,
                                                          const Pairs<Event>& events) {
  const Strings names =
      list_of(io::words(events.last(Event::installed), "\n"), [](const std::string& folder) {
        return io::project_name(folder.substr(0, std::min(folder.find('-'), folder.rfind('.'))));
      });
  // Once an installer has been at them, one that is absent does not apply here.
  return list_where(
      policy::parse_requirements(installed.graph.requirements), [&](const policy::Requirement& wanted) {
        return !has(names, wanted.name) && (wanted.is_optional() || !installed.options.install_requirements);
      });
}

class Outcomes {
 public:
  Outcomes(const InstalledArtifact& installed, Strings leaks, ProbeRun& run)
      : installed_(installed), run_(run), said_(std::move(leaks)) {
    const bool has_lender_failed =
        run.events.contains(Event::unmet) || run.events.contains(Event::provider_lacks);
    for (const std::string& library : absent_externals(installed))
      lacks_[library] = describe_absence(library);
    const std::vector<policy::Requirement> absent = list_absent_requirements(installed, run.events);
    installed.for_each_edge([&](const scan::Edge& edge) {
      const std::string &library = edge.need.name, &provider = edge.decision.assumed_from;
      if (has_lender_failed && !edge.decision.provider.empty()) said_.push_back(library);
      if (!is_assumed(installed, edge) || lacks_.erase(library) == 0) return;
      // Where the requirement is installed, the loader has the last word.
      if (!run.events.contains(Event::installed) || has(absent, provider, &policy::Requirement::name))
        lacks_[library] = fmt::format("{} is assumed to come with {}, which is not installed\n{}", library,
                                      provider, kInstallAdvice);
    });
  }

  void hear(Event event, const std::string& value) {
    const auto [name, detail] = cut_field(value);
    if (event == Event::step) step_ = {};
    if (event == Event::sought || event == Event::leak || event == Event::tried)
      step_.unfound_library = io::file_name(name);
    if (event == Event::found) step_.unfound_library.clear();
    if (event == Event::import_unmet) step_.unmet = value;
    if (event == Event::stopped_by) step_.absent_module = name;
    if (event == Event::raised) judge_import(name, detail);
    if (event == Event::unbound || event == Event::refused_alone)
      judge_failure({without_name(detail, name), name, event, name.empty() ? "" : "dlopen " + name});
    if (event == Event::ended_alone) judge_ending(name, detail);
    if (event == Event::fault) run_.problems.push_back({detail, name});
    if (event == Event::remark) run_.notes.push_back(value);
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
    run_.blame(find_limit_behind(outcome),
               {"the process " + outcome.describe(), file, Event::ended_alone, "dlopen " + file});
  }

  /// A failure stands unless the machine is shown to lack what it needed.
  void judge_failure(Problem problem) {
    const std::string& library = step_.unfound_library;
    if (has(said_, library)) return;
    if (lacks_.contains(library)) {
      skip(lacks_.at(library));
    } else {
      run_.blame(find_limit_too_low_for(installed_), std::move(problem));
    }
  }

  void judge_import(const std::string& module, const std::string& error) {
    const std::string subject = "import " + module;
    if (!step_.unmet.empty()) {
      skip(fmt::format("{}: {}\nInstall that here, or name an environment that has it with --python", subject,
                       step_.unmet));
    } else if (step_.absent_module.empty()) {
      judge_failure({error, "", Event::raised, subject});
    } else if (!blame_requirement(installed_, module, error, {step_.absent_module}, run_)) {
      run_.problems.push_back(
          {fmt::format("{}. All that the wheel requires is installed, so add what has {} to its "
                       "requirements. If that is what imports it, as with a plug-in, say so with imported_by "
                       "in a policy",
                       error, step_.absent_module),
           "", Event::stopped_by, subject});
    }
  }

  const InstalledArtifact& installed_;
  ProbeRun& run_;
  Strings said_;  ///< The libraries whose lack is reported already, as a leak or by their lender.
  std::map<std::string, std::string> lacks_;  ///< What to say of each library that only this machine lacks.
  Step step_;
};

}  // namespace

std::string describe_absence(const std::string& library) {
  return library + " is to come from outside, and this machine does not have it";
}

bool blame_requirement(const InstalledArtifact& installed, const std::string& module,
                       const std::string& error, const Strings& missed, ProbeRun& run) {
  const std::vector<policy::Requirement> absent = list_absent_requirements(installed, run.events);
  const Strings names = list_of(
      missed, [](const std::string& name) { return io::project_name(name.substr(0, name.find('.'))); });
  // A distribution's name says little of its modules. But one with a marker may not apply here at all.
  const auto may_hold_it = [&](const policy::Requirement& requirement) {
    return !requirement.is_optional() && (requirement.marker.empty() || has(names, requirement.name));
  };
  if (std::ranges::any_of(absent, may_hold_it)) {
    run.obstacle = fmt::format("import {}: {}\nIt asked for {}, which is not installed. {}", module, error,
                               io::abridge(missed, 3), kInstallAdvice);
    return true;
  }
  if (!io::contains(module, ".") || std::ranges::none_of(absent, &policy::Requirement::is_optional))
    return false;
  run.notes.push_back(
      fmt::format("import {} was skipped: it needs {}, and the wheel's extras are not installed", module,
                  io::abridge(missed, 3)));
  return true;
}

void judge_outcomes(const InstalledArtifact& installed, const Strings& leaks, ProbeRun& run) {
  Outcomes outcomes(installed, leaks, run);
  run.events.for_each([&](Event event, const std::string& value) { outcomes.hear(event, value); });
}

}  // namespace rocwheel::verify
