// When a HIP binary is loaded, it registers each kernel with the runtime, which has no call that lists them.
// This library is preloaded, notes each registration and passes it on.

#include <dlfcn.h>

#include <vector>

#include "rules.hpp"

namespace rocwheel::probe {
namespace {

// The loader runs one initialiser or finaliser at a time, so this needs no lock. It is never destroyed.
std::vector<RegisteredKernel>& kernels() {
  static auto* const all = new std::vector<RegisteredKernel>;
  return *all;
}

/// What `file` would have bound to without us: a global definition, else one among its dependencies.
void* next_definition(const char* name, const char* file) {
  if (void* global = dlsym(RTLD_NEXT, name)) return global;
  return dlsym(dlopen(file, RTLD_LAZY | RTLD_NOLOAD), name);
}

}  // namespace

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
ROCWHEEL_EXPORT void __hipRegisterFunction(void* wrapper, const void* handle, char* function,
                                           const char* name, unsigned limit, void* thread, void* block,
                                           void* block_size, void* grid_size, int* warp_size) {
  static const char* file = nullptr;
  static void* runtime = nullptr;
  if (kernels().empty() || kernels().back().wrapper != wrapper) {
    const char* holder = file_holding(reinterpret_cast<std::uintptr_t>(name));
    file = holder != nullptr ? holder : "";
    // This also keeps the binary loaded, and with it the strings that are noted below.
    dlopen(file, RTLD_LAZY | RTLD_NOLOAD);
    runtime = next_definition("__hipRegisterFunction", file);
  }
  kernels().push_back({.file = file, .wrapper = wrapper, .handle = handle, .name = name});
  reinterpret_cast<decltype(&__hipRegisterFunction)>(runtime)(wrapper, handle, function, name, limit, thread,
                                                              block, block_size, grid_size, warp_size);
}

ROCWHEEL_EXPORT const std::vector<RegisteredKernel>* rocwheel_list_kernels() { return &kernels(); }

}  // namespace rocwheel::probe
