// The clean room for libraries. The loader consults this library (see rtld-audit(7)) about every file that it
// considers, for DT_NEEDED and dlopen alike, and it can say no. That takes neither root nor a namespace.
//
// It runs in a namespace of its own with a second copy of libc, so it uses nothing else.

#include <link.h>
#include <pthread.h>

#include <cstdio>

#include "rules.hpp"

namespace rocwheel::probe {
namespace {

Rules rules;

bool is_loading_dependencies = false;

bool is_marked(const char* name) {
  const char* folder = std::getenv(kAskedVariable);
  std::array<char, PATH_MAX> mark = {};
  return folder != nullptr && std::snprintf(mark.data(), mark.size(), "%s/%s", folder, name) > 0 &&
         exists(mark.data());
}

/// With RTLD_NOLOAD the loader searches as usual, but takes nothing.
bool is_only_asking() {
  std::array<char, 48> thread = {};
  return std::snprintf(thread.data(), thread.size(), "%d-%lu", getpid(), pthread_self()) > 0 &&
         is_marked(thread.data());
}

/// The driver does not see who calls dlopen itself as a foreign function, and so that excuses nobody.
bool is_own_open(const char* path, const char* asker) {
  return !is_loading_dependencies && (is_marked(file_name(path)) || matches("libffi*", file_name(asker)));
}

bool is_own_try_for_rocm(const char* path, const char* asker) {
  return rules.lists(Rule::deny, file_name(path)) && is_own_open(path, asker);
}

/// The interpreter and other packages have needs of their own. But ROCm is the artifact's to bring whoever
/// opens it, and so is any library that its Python code opens.
bool is_allowed(const char* path, const char* asker) {
  if (rules.lists(Rule::allow, file_name(path))) return true;
  if (is_own_try_for_rocm(path, asker)) return false;
  if (rules.lists(Rule::allow_path, path)) return true;
  if (rules.is_inside(asker)) return false;
  if (is_loading_dependencies || rules.lists(Rule::site, path) ||
      rules.lists(Rule::trusted, file_name(asker)))
    return true;
  return !rules.lists(Rule::deny, file_name(path)) && !is_own_open(path, asker);
}

/// What the loader is to try in place of `name`; null for nothing.
const char* judge(const char* name, const char* asker, bool is_searched) {
  if (std::strchr(name, '/') == nullptr) {
    if (rules.lists(Rule::unfound, name)) report_pair(Event::sought, name, asker);
    // LD_PRELOAD cannot hold a path with a space, so it holds bare names.
    const char* preload =
        rules.find(Rule::preload, [&](const char* path) { return std::strcmp(file_name(path), name) == 0; });
    return preload != nullptr ? preload : name;
  }
  if (!exists(name)) return name;
  if (rules.value(Rule::trace) != nullptr) {
    if (is_only_asking()) return name;
    report_traced(Event::loaded, name, asker);
    if (!is_searched) report_traced(Event::by_path, name, asker);
    return name;
  }
  if (rules.is_inside(name)) {
    report_pair(Event::inside, name, asker);
    return name;
  }
  if (is_allowed(name, asker)) {
    if (rules.lists(Rule::unfound, file_name(name)) || rules.lists(Rule::allow_path, name))
      report_pair(Event::found, name, asker);
    return name;
  }
  if (is_only_asking()) return nullptr;
  // Packages try for libraries that they can do without. The artifact's own try for ROCm is not of that kind.
  if (!rules.is_inside(asker) && !is_own_try_for_rocm(name, asker)) report_pair(Event::optional, name, asker);
  report_pair(Event::leak, name, asker);
  if (!is_searched && rules.is_inside(asker)) report_pair(Event::by_path, name, asker);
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
  const auto* asker = reinterpret_cast<const link_map*>(*cookie);  // NOLINT(performance-no-int-to-ptr)
  return const_cast<char*>(judge(name, asker->l_name, flag != LA_SER_ORIG));
}

}  // namespace rocwheel::probe
