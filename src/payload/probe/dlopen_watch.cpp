// Tells `rocwheel trace` of each call to dlopen and dlsym. The loader's audit interface says nothing of a
// call that names a library which is loaded already.

#include <dlfcn.h>

#include "rules.hpp"

namespace rocwheel::probe {
namespace {

using Open = void*(const char* name, int flags);

[[gnu::noinline]] Open* report_and_find_next(const char* name, const void* caller) {
  const char* asker = file_holding(reinterpret_cast<std::uintptr_t>(caller));
  if (name != nullptr) report_traced(Event::dlopened, name, opens_for_own_python(asker) ? nullptr : asker);
  return reinterpret_cast<Open*>(dlsym(RTLD_NEXT, "dlopen"));
}

using Find = void*(void* library, const char* name);

/// dlsym cannot be asked for itself. Its version is that of glibc 2.34, or of the architecture's first glibc.
[[gnu::noinline]] Find* report_and_find_dlsym(const char* name) {
  report_pair(Event::symbol_sought, name, "");
  for (const char* version : {"GLIBC_2.34", "GLIBC_2.2.5", "GLIBC_2.17"}) {
    if (void* next = dlvsym(RTLD_NEXT, "dlsym", version)) return reinterpret_cast<Find*>(next);
  }
  std::abort();
}

}  // namespace

/// RTLD_NEXT and RTLD_DEFAULT depend on the file that dlsym returns to, so this must end in a tail call.
ROCWHEEL_HOOK(void*, dlsym, void* library, const char* name) {
  return report_and_find_dlsym(name)(library, name);
}

/// dlopen takes the search path of the file that it returns to, so this must end in a tail call.
ROCWHEEL_HOOK(void*, dlopen, const char* name, int flags) {
  return report_and_find_next(name, __builtin_return_address(0))(name, flags);
}

}  // namespace rocwheel::probe
