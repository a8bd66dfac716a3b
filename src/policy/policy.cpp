#include "policy/policy.hpp"

#include <array>

#include "io/error.hpp"
#include "io/path.hpp"
#include "policy/platforms.hpp"

namespace rocwheel::policy {
namespace {

void apply(const Rule& rule, std::string_view what, Decision& decision) {
  if (rule.naming) decision.naming = *rule.naming;
  if (rule.clear_execstack) decision.clear_execstack = *rule.clear_execstack;
  if (!rule.action) return;
  decision.action = *rule.action;
  decision.provider = rule.provider;
  decision.assumed_from = rule.assumed_from;
  decision.cause = Cause::rule;
  decision.rule = rule.from_flag ? fmt::format("{} {}", rule.origin, io::file_name(rule.pattern))
                                 : fmt::format("{}: {}.{}", rule.origin, what, io::file_name(rule.pattern));
}

void settle(Decision& decision, Action action, Cause cause, std::string_view explanation) {
  decision.action = action;
  decision.cause = cause;
  decision.provider.clear();
  decision.rule = explanation;
}

/// "*" is not taken to mean the system's libraries, and excluding one does not exempt it from the tag.
bool spares_system_libraries(const Rule& rule) {
  if (rule.action == Action::external) return rule.provider.empty();
  return rule.pattern == "*";
}

bool provider_holds(const Policy& policy, const Provider& provider, const LibraryQuery& query) {
  if (provider.holds.empty()) return true;
  const Library* library = policy.find_library(query.name);
  for (const Provider::Libraries& held : provider.holds) {
    if (!held.when.holds(query.release, is_windows_name(query.name))) continue;
    for (const std::string& pattern : held.libraries) {
      if (policy.covers(pattern, {query.name}) || (library != nullptr && library->pip == pattern))
        return true;
    }
  }
  return false;
}

}  // namespace

std::string_view to_string(Action action) {
  constexpr std::array<std::string_view, 5> names = {"vendor", "external", "forbidden", "system", "drop"};
  return names.at(static_cast<std::size_t>(action));
}

std::string_view to_string(Severity severity) {
  constexpr std::array<std::string_view, 3> names = {"error", "warning", "note"};
  return names.at(static_cast<std::size_t>(severity));
}

const Library* Policy::find_library(const std::string& library) const {
  const std::string stem = stem_of(library);
  const bool windows = is_windows_name(library);
  const auto covers_stem = [&](const Library& entry) {
    // Most libraries are in no entry, and the first letter rules out nearly every pattern.
    return std::ranges::any_of(windows ? entry.windows_stems : entry.stems, [&](const std::string& pattern) {
      const bool may_match = pattern[0] == stem[0] || !io::is_alphanumeric(pattern[0]);
      return may_match && io::matches_glob(pattern, stem);
    });
  };
  if (const auto exact = catalogue.find(stem); exact != catalogue.end() && covers_stem(exact->second))
    return &exact->second;
  for (const auto& [key, entry] : catalogue) {
    if (covers_stem(entry)) return &entry;
  }
  return nullptr;
}

bool Policy::is_rocm(const std::string& library) const {
  const Library* known = find_library(library);
  return known != nullptr && known->is_rocm();
}

bool Policy::is_loaded_first(const std::string& library) const {
  return std::ranges::any_of(loaded_first,
                             [&](const std::string& pattern) { return pattern_covers(pattern, library); });
}

bool Policy::covers(const std::string& pattern, const LibraryQuery& query) const {
  const Library* library = find_library(query.name);
  return pattern_covers(pattern, query.name) ||
         (!query.path.empty() && pattern_covers(pattern, query.path)) ||
         (library != nullptr && has(Strings{library->key, library->package}, io::lower(pattern)));
}

Decision Policy::decide(const LibraryQuery& query) const {
  Decision decision;
  decision.rule = "not a system library";
  decision.group = group::kThirdParty;
  if (use_catalogue) {
    decision.library = find_library(query.name);
    if (query.in_rocm_tree && !query.system) decision.group = group::kRocm;
  }
  if (decision.library != nullptr) {
    if (!decision.library->also_in_rocm) decision.group = decision.library->group;
    decision.naming = decision.library->naming;
    decision.clear_execstack = decision.library->needless_execstack;
  }
  const bool windows = is_windows_name(query.name);
  if (windows && decision.is_rocm()) decision.naming = Naming::keep;  // They look for each other by name.
  if (query.lender != nullptr && (decision.is_rocm() || (decision.library != nullptr &&
                                                         has(query.lender->lends, decision.library->key))))
    decision.naming = Naming::keep;
  for (const Rule& rule : groups) {
    if (rule.pattern == decision.group) apply(rule, "groups", decision);
  }
  if (!decision.provider.empty() && !provider_holds(*this, providers.at(decision.provider), query))
    settle(decision, Action::vendor, Cause::provider_lacks_it,
           fmt::format("{} does not hold it", decision.provider));
  // A provider may hold more than its groups, such as the libraries that it bundles for itself.
  for (const auto& [key, provider] : providers) {
    const auto is_in_use = [&](const Rule& rule) { return rule.provider == key; };
    const bool is_unruled = decision.cause == Cause::no_rule && decision.group == group::kThirdParty;
    if (!is_unruled || provider.holds.empty() || std::ranges::none_of(groups, is_in_use)) continue;
    if (!provider_holds(*this, provider, query)) continue;
    settle(decision, Action::external, Cause::rule, fmt::format("{} holds it", key));
    decision.provider = key;
  }
  const bool driver_has_copy = windows && decision.library != nullptr && decision.library->windows_driver;
  if (driver_has_copy && decision.action == Action::vendor) {
    if (runtime_from_driver) {
      settle(decision, Action::external, Cause::windows_runtime,
             "windows_runtime = driver: the display driver's copy is used");
    } else {
      settle(decision, Action::vendor, Cause::windows_runtime,
             "windows_runtime = bundled: loaded ahead of the display driver's copy");
    }
  }
  if (decision.group == group::kHost) {
    const bool is_supplied = decision.library != nullptr && !decision.library->supplier.empty();
    settle(decision, Action::external, Cause::host_driver,
           is_supplied ? decision.library->supplier : "tied to the user's driver or hardware");
  }
  if (query.system) settle(decision, Action::system, Cause::platform, "the platform has it");
  if (io::matches_any(platforms().interpreter_libraries, query.name))
    settle(decision, Action::drop, Cause::interpreter, "the interpreter supplies it");
  if (io::matches_any(platforms().libc_parts, query.name) || io::matches_any(platforms().loaders, query.name))
    return decision;
  const bool is_mpi = decision.library != nullptr && decision.library->role == role::kMpi;
  for (const Rule& rule : rules) {
    if (query.system && spares_system_libraries(rule)) continue;
    // An MPI's libraries work only with those of their own build.
    const bool vendors_its_mpi =
        is_mpi && rule.action == Action::vendor && find_library(rule.pattern) == decision.library;
    if (vendors_its_mpi || covers(rule.pattern, query)) apply(rule, "libraries", decision);
  }
  return decision;
}

const Rule* Policy::rule_for_group(std::string_view group) const {
  const auto found = std::find_if(groups.rbegin(), groups.rend(),
                                  [&](const Rule& rule) { return rule.pattern == group && rule.action; });
  return found == groups.rend() ? nullptr : &*found;
}

bool Policy::is_for_rocm() const {
  const Rule* rule = rule_for_group(group::kRocm);
  return use_catalogue && (rule == nullptr || rule->action != Action::forbidden);
}

bool Policy::silences(std::string_view code, const std::string& subject) const {
  return std::ranges::any_of(silence, [&](const std::string& entry) {
    const std::size_t colon = entry.find(':');
    return entry.substr(0, colon) == code &&
           (colon == std::string::npos || pattern_covers(entry.substr(colon + 1), subject));
  });
}

AddedData parse_added_data(const std::string& text) {
  const std::size_t colon = text.rfind(':');
  const std::string destination = colon == std::string::npos ? "" : io::normal_path(text.substr(colon + 1));
  if (colon == 0 || destination.empty() || !io::is_plain_path(destination))
    refuse(
        "\"{}\" does not say what to add and where. Write SOURCE:DEST, with DEST inside the artifact, as in "
        "build/db:mypkg/db",
        text);
  return {text.substr(0, colon), destination};
}

std::string fill_release(const std::string& pattern, const io::Version& release) {
  return io::replace_all(io::replace_all(pattern, "{release}", io::format_version(release, 2)), "{major}",
                         io::format_version(release, 1));
}

}  // namespace rocwheel::policy
