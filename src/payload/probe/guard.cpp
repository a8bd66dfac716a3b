// The clean room for libraries. The loader consults this library (see rtld-audit(7)) about every file that it
// considers, for DT_NEEDED and dlopen alike, and it can say no. That takes neither root nor a namespace.
//
// It runs in a namespace of its own with a second copy of libc, so it uses nothing else.

#include <link.h>

#include <cerrno>
#include <clocale>

#include "rules.hpp"

namespace rocwheel::probe {
namespace {

Rules rules;

bool is_loading_dependencies = false;

/// A file that exists and has no real path is in memory, or was removed while it was open.
bool is_written_by_the_run(const char* path) {
  std::array<char, PATH_MAX> real = {};
  return realpath(path, real.data()) == nullptr ? errno == ENOENT : rules.lists(Rule::scratch, real.data());
}

/// The interpreter and other packages have needs of their own. But ROCm is the artifact's to bring whoever
/// opens it, and so is any library that is opened for its code.
bool is_allowed(const char* path, const char* asker, bool is_own_python, bool is_on_behalf) {
  const bool is_rocm = rules.lists(Rule::deny, file_name(path));
  if (rules.lists(Rule::allow, file_name(path))) return true;
  if (is_rocm && is_own_python) return false;
  if (rules.lists(Rule::allow_path, path) || is_written_by_the_run(path)) return true;
  if (rules.is_inside(asker)) return false;
  if (rules.lists(Rule::site, path) || rules.lists(Rule::trusted, file_name(asker))) return true;
  if (asker[0] != '\0' && works_for_artifact() && is_written_by_the_run(asker)) return false;
  return is_loading_dependencies || (!is_rocm && !is_own_python && !is_on_behalf);
}

/// What the loader is to try in place of `name`; null for nothing.
const char* judge(const char* name, const char* asker, unsigned search) {
  if (std::strchr(name, '/') == nullptr) {
    if (rules.lists(Rule::unfound, name)) report_pair(Event::sought, name, asker);
    // LD_PRELOAD cannot hold a path with a space, so it holds bare names.
    const char* preload =
        rules.find(Rule::preload, [&](const char* path) { return std::strcmp(file_name(path), name) == 0; });
    return preload != nullptr ? preload : name;
  }
  if (!exists(name)) return name;
  const bool is_searched = search != LA_SER_ORIG;
  // What a distribution names by its path, or finds by its own search path, is its own affair.
  const bool is_on_behalf = is_searched && search != LA_SER_RUNPATH && !is_loading_dependencies &&
                            works_for_artifact() && rules.lists_file(Rule::site, asker);
  const bool is_own_python = !is_loading_dependencies && opens_for_own_python(asker);
  // With RTLD_NOLOAD the loader searches as usual, but takes nothing. Some threads block every signal.
  const bool is_only_asking = is_marked(kAskingSignal) && !is_marked(kOthersSignal);
  if (rules.value(Rule::trace) != nullptr) {
    if (is_only_asking) return name;
    report_traced(Event::loaded, name, is_own_python ? nullptr : asker);
    if (!is_searched) report_traced(Event::by_path, name, is_own_python ? nullptr : asker);
    if (is_on_behalf) report_traced(Event::on_behalf, name, asker);
    return name;
  }
  if (rules.is_inside(name)) {
    report_pair(Event::inside, name, asker);
    return name;
  }
  if (is_allowed(name, asker, is_own_python, is_on_behalf)) {
    if (rules.lists(Rule::unfound, file_name(name)) || rules.lists(Rule::allow_path, name))
      report_pair(Event::found, name, asker);
    return name;
  }
  if (is_only_asking) return nullptr;
  const bool is_inside = rules.is_inside(asker), is_rocm = rules.lists(Rule::deny, file_name(name));
  if (is_own_python) asker = "";
  // Packages try for libraries that they can do without. The artifact's own try for ROCm is not of that kind.
  if (!is_inside && !(is_own_python && is_rocm)) report_pair(Event::optional, name, asker);
  report_pair(Event::leak, name, asker);
  if (!is_searched && (is_inside || (is_own_python && !is_rocm))) report_pair(Event::by_path, name, asker);
  return nullptr;
}

}  // namespace

ROCWHEEL_EXPORT unsigned la_version(unsigned version) {
  rules = Rules(kLibraryRulesVariable);
  if (rules.empty()) return 0;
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
