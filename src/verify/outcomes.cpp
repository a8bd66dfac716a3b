#include <array>

#include "verify/probe_run.hpp"

namespace rocwheel::verify {
namespace {

enum class Effect : std::uint8_t {
  fails,
  skips,
  skips_until_installed,  ///< It fails if the wheel's requirements were installed for the check.
  remarks,
};

struct Meaning {
  Event event;
  Effect effect;
  const char* text;  ///< {0} is the event's first field, or that of several alike. {1} is the rest.
};

constexpr auto kMeanings = std::to_array<Meaning>({
    {Event::provider_lacks, Effect::fails,
     "{0}, but does not hold {1}. Vendor what it lacks with a policy rule, or install the build that the "
     "wheel is meant for"},
    {Event::import_refused, Effect::fails, "import {0}: {1}"},
    {Event::import_raised, Effect::fails, "import {0}: {1}"},
    {Event::unbound, Effect::fails, "dlopen {0}: {1}"},
    {Event::refused_alone, Effect::fails, "dlopen {0}: {1}"},
    {Event::crashed_alone, Effect::fails, "a process that opened only {0} {1}"},
    {Event::unmet, Effect::skips, "{0}\nInstall that here, or name an environment that has it with --python"},
    {Event::import_lacks_module, Effect::skips_until_installed, "import {0}: {1}"},
    {Event::import_unmet, Effect::skips,
     "import {0}: {1}\nInstall that here, or name an environment that has it with --python"},
    {Event::loaded_through, Effect::remarks, "{0} does not load directly, and does when {1} is imported"},
    {Event::needs_program, Effect::remarks,
     "{0} opens only as a plug-in, with the programs' libraries loaded"},
    {Event::extra_lacks_module, Effect::remarks, "{0} bound, but needs more than the wheel requires: {1}"},
    {Event::private_raised, Effect::remarks, "{0} bound, but importing it directly gave {1}"},
});

/// The modules or files that had each outcome, by its detail. One cause is said once, however many it stops.
using Causes = std::map<std::string, Strings>;

class Outcomes {
 public:
  explicit Outcomes(const Pairs<Event>& events) {
    Strings reached;
    for (const std::string& event : events.all(Event::loaded_through))
      reached.push_back(probe::cut_field(event).first);
    for (const std::string& event : events.all(Event::unbound))
      reached.push_back(probe::cut_field(event).first);
    for (const Meaning& meaning : kMeanings) {
      Causes& causes = causes_[meaning.event];
      for (const std::string& event : events.all(meaning.event)) {
        const auto [name, detail] = probe::cut_field(event);
        if (meaning.event == Event::refused_alone && has(reached, name)) continue;
        if (meaning.event == Event::unmet && !causes.empty()) continue;
        add_once(causes[meaning.event == Event::crashed_alone ? describe_signal(detail) : detail], name);
      }
    }
    name_files_alike(causes_[Event::unbound]);
    name_files_alike(causes_[Event::refused_alone]);
  }

  [[nodiscard]] const Causes& of(Event event) const { return causes_.at(event); }

  /// Leaves out the refusals that say no more than that `library` was not found. True if there were any.
  bool drop_refusals_for(const std::string& library) {
    // The loader's message about a library starts with its name.
    const auto names_it = [&](const auto& cause) {
      const std::string text = " " + io::replace_all(cause.first, "/", " ");
      return io::contains(text, " " + library + ": ");
    };
    std::size_t dropped = 0;
    for (const Event event : {Event::import_refused, Event::unbound, Event::refused_alone})
      dropped += std::erase_if(causes_[event], names_it);
    return dropped != 0;
  }

  /// The loader's errors that went away once the artifact's other libraries were loaded.
  [[nodiscard]] bool has_refusal_by_order() const {
    const auto is_by_order = [&](const auto& cause) {
      return find_unbound(cause.first) == of(Event::unbound).end();
    };
    return !of(Event::refused_alone).empty() || std::ranges::any_of(of(Event::import_refused), is_by_order);
  }

  /// A module that did not import did not open either.
  void merge_refusals() {
    Causes merged;
    for (const auto& [error, modules] : of(Event::import_refused)) {
      const auto same = find_unbound(error);
      const std::size_t files = same != of(Event::unbound).end() ? same->second.size() : 0;
      merged[files > 1 ? fmt::format("{} (in {} files)", error, files) : error] = modules;
      if (files != 0) causes_[Event::unbound].erase(same);
    }
    causes_[Event::import_refused] = merged;
  }

 private:
  static std::string describe_signal(const std::string& number) {
    return io::Outcome{.signal = static_cast<int>(io::parse_number(number).value_or(0))}.describe();
  }

  /// The loader names a file by its path if it was opened so, and by its name if another links it.
  static void name_files_alike(Causes& causes) {
    Causes alike;
    for (const auto& [message, paths] : causes) {
      for (const std::string& path : paths) {
        if (!message.starts_with(path + ": ")) {
          add_once(alike[message], path);
          continue;
        }
        const std::string as_linked = io::file_name(path) + message.substr(path.size());
        add_once(alike[causes.contains(as_linked) ? as_linked : message.substr(path.size() + 2)], path);
      }
    }
    causes = alike;
  }

  [[nodiscard]] Causes::const_iterator find_unbound(const std::string& import_error) const {
    return std::ranges::find_if(of(Event::unbound),
                                [&](const auto& cause) { return import_error.ends_with(cause.first); });
  }

  std::map<Event, Causes> causes_;
};

void apply_effect(const Meaning& meaning, const std::string& text, const Options& options, ProbeRun& run) {
  const bool is_settled = meaning.effect == Effect::skips_until_installed && options.install_requirements;
  if (meaning.effect == Effect::remarks) {
    run.notes.push_back(text.substr(0, 400));
  } else if (meaning.effect == Effect::fails || is_settled) {
    run.problems.push_back(
        {.text = is_settled
                     ? text + ". All that the wheel requires is installed, so add that to its requirements"
                     : text,
         .event = meaning.event});
  } else if (run.obstacle.empty()) {
    run.obstacle = meaning.effect == Effect::skips ? text : fmt::format("{}\n{}", text, kInstallAdvice);
  }
}

/// A guess may choose the advice.
Strings advise_on_outcomes(const Outcomes& outcomes) {
  Strings advice;
  if (outcomes.has_refusal_by_order()) {
    advice.emplace_back(
        "It loads once the artifact's other libraries are loaded. Link them with a search path that leads to "
        "them. If "
        "your code loads one first, list it under loaded_first in a policy");
  }
  for (const auto& [error, modules] : outcomes.of(Event::import_raised)) {
    if (error.starts_with("ImportError"))
      add_once(advice,
               "If only another package may import it, name that one under [imported_by] in a policy");
  }
  return advice;
}

}  // namespace

std::string describe_absence(const std::string& library) {
  return library + " is to come from outside, and this machine does not have it";
}

void judge_outcomes(const InstalledArtifact& installed, const Strings& leaks, ProbeRun& run) {
  Outcomes outcomes(run.events);
  for (const std::string& library : leaks) outcomes.drop_refusals_for(library);
  std::string absence;
  for (const std::string& library : run.events.all(Event::lacking)) {
    if (outcomes.drop_refusals_for(library) && absence.empty()) absence = describe_absence(library);
  }
  const Strings advice = advise_on_outcomes(outcomes);
  outcomes.merge_refusals();
  for (const Meaning& meaning : kMeanings) {
    for (const auto& [detail, names] : outcomes.of(meaning.event))
      apply_effect(meaning, fmt::format(fmt::runtime(meaning.text), io::abridge(names, 3), detail),
                   installed.options, run);
  }
  for (const std::string& event : run.events.all(Event::fault))
    run.problems.push_back({probe::cut_field(event).second, probe::cut_field(event).first});
  if (run.obstacle.empty()) run.obstacle = absence.empty() ? run.events.last(Event::obstacle) : absence;
  append(run.notes, advice);
  append(run.notes, run.events.all(Event::remark));
}

}  // namespace rocwheel::verify
