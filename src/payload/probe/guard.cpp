// The clean room for libraries. The loader consults this library (see rtld-audit(7)) about every file that it
// considers, for DT_NEEDED and dlopen alike, and it can say no. That takes neither root nor a namespace.
//
// It runs in a namespace of its own with a second copy of libc, so it uses nothing else.

#include <link.h>

#include <clocale>

#include "rules.hpp"

namespace rocwheel::probe {
namespace {

bool is_loading_dependencies = false;

/// On whose account a library is opened.
enum class Account : std::uint8_t {
  own_binary,  ///< A binary of the artifact's links or opens it.
  own_python,  ///< The artifact's Python opens it.
  agent,       ///< Another distribution's binary, or a freshly written one, that the artifact has called.
  other,
};

Account find_account(const char* asker, unsigned search) {
  if (rules().is_inside(asker)) return Account::own_binary;
  if (!works_for_artifact()) return Account::other;
  if (is_written_by_the_run(asker)) return Account::agent;
  if (is_loading_dependencies) return Account::other;
  if (opens_for_own_python(asker)) return Account::own_python;
  // What a distribution finds by its own search path is its own.
  return search != LA_SER_RUNPATH && rules().lists_file(Rule::site, asker) ? Account::agent : Account::other;
}

/// The interpreter and other packages have needs of their own. But ROCm is the artifact's to bring whoever
/// opens it, and so is any library that is opened for its code.
bool is_allowed(const char* path, const char* asker, Account account, bool is_rocm) {
  if (rules().lists(Rule::allow, file_name(path)) || is_written_by_the_run(path)) return true;
  if (is_rocm && account == Account::own_python) return false;
  const bool is_installed = rules().lists_file(Rule::site, path);
  if (rules().lists(Rule::allow_path, path) || (is_installed && rules().lists(Rule::inside, path)))
    return true;
  if (account == Account::own_binary) return false;  // Its user's site folder lies elsewhere.
  if (is_installed || rules().lists(Rule::trusted, file_name(asker))) return true;
  return account == Account::other && (is_loading_dependencies || !is_rocm);
}

/// What the loader is to try in place of `name`; null for nothing.
const char* judge(const char* name, const char* asker, unsigned search) {
  if (std::strchr(name, '/') == nullptr) {
    if (rules().lists(Rule::unfound, name)) report_pair(Event::sought, name, asker);
    // LD_PRELOAD cannot hold a path with a space, so it holds bare names.
    const char* preload = rules().find(
        Rule::preload, [&](const char* path) { return std::strcmp(file_name(path), name) == 0; });
    return preload != nullptr ? preload : name;
  }
  if (!exists(name)) return name;
  const bool is_by_path = search == LA_SER_ORIG;
  const Account account = find_account(asker, search);
  const bool is_rocm = rules().lists(Rule::deny, file_name(name));
  const bool may_have_it = rules().is_inside(name) || is_allowed(name, asker, account, is_rocm);
  static Path target;  // The loader takes one file at a time.
  if (!may_have_it && is_linked_in(name)) name = realpath(name, target.data());
  // With RTLD_NOLOAD the loader searches as usual, but takes nothing. Some threads block every signal.
  const bool is_only_asking = is_marked(kAskingSignal) && !is_marked(kOthersSignal);
  if (rules().value(Rule::trace) != nullptr) {
    if (is_only_asking || is_written_by_the_run(name)) return name;
    report_traced(may_have_it ? Event::loaded : Event::borrowed, name, asker);
    if (is_by_path) report_traced(Event::by_path, name, asker);
    return name;
  }
  if (may_have_it) {
    if (rules().lists(Rule::inside, name) || rules().is_inside(name) ||
        rules().lists(Rule::unfound, file_name(name)) || rules().lists(Rule::allow_path, name))
      report_pair(Event::found, name, asker);
    return name;
  }
  if (is_only_asking) return nullptr;
  if (account == Account::own_python) asker = "";
  // Packages try for libraries that they can do without. The artifact's own try for ROCm is not of that kind.
  const bool is_fault = account == Account::own_binary || (account == Account::own_python && is_rocm);
  report_pair(is_fault ? Event::leak : Event::tried, name, asker);
  if (is_by_path && (account == Account::own_binary || !is_rocm)) report_pair(Event::by_path, name, asker);
  return nullptr;
}

}  // namespace

ROCWHEEL_EXPORT unsigned la_version(unsigned version) {
  if (rules().value(Rule::events) == nullptr) return 0;
  report_pair(Event::guarded, "", "");
  return version < LAV_CURRENT ? version : LAV_CURRENT;
}

/// The loader says so once it has mapped the file that was asked for, and before it seeks what that one
/// links.
ROCWHEEL_EXPORT void la_activity(uintptr_t* /*cookie*/, unsigned flag) {
  is_loading_dependencies = flag == LA_ACT_ADD;
}

/// The cookie starts as the asking file's link_map.
ROCWHEEL_EXPORT char* la_objsearch(const char* name, uintptr_t* cookie, unsigned flag) {
  uselocale(LC_GLOBAL_LOCALE);  // A new thread has character tables only in the libc that started it.
  const auto* asker = reinterpret_cast<const link_map*>(*cookie);  // NOLINT(performance-no-int-to-ptr)
  return const_cast<char*>(judge(name, asker->l_name, flag));
}

}  // namespace rocwheel::probe
