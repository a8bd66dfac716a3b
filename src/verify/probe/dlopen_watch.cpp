// Tells `rocwheel trace` of each call to dlopen. The loader's audit interface says nothing of a call that
// names a library which is loaded already.

#include <dlfcn.h>

#include "loaded_files.hpp"
#include "rules.hpp"

namespace rocwheel::probe {
namespace {

using Open = void*(const char* name, int flags);

[[gnu::noinline]] Open* report_and_find_next(const char* name, const void* caller) {
  const char* asker = file_holding(reinterpret_cast<std::uintptr_t>(caller));
  if (name != nullptr) report_traced(Event::dlopened, name, asker);
  return reinterpret_cast<Open*>(dlsym(RTLD_NEXT, "dlopen"));
}

}  // namespace

ROCWHEEL_EXPORT void* hook_dlopen(const char* name, int flags) asm("dlopen");

/// dlopen takes the search path of the file that it returns to, so this must end in a tail call.
void* hook_dlopen(const char* name, int flags) {
  return report_and_find_next(name, __builtin_return_address(0))(name, flags);
}

}  // namespace rocwheel::probe
