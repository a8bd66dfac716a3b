// Carries the probe for an artifact that has no Python. It links nothing that the artifact might bring.

#include <dlfcn.h>

#include <cstdio>
#include <initializer_list>

int main(int count, char** arguments) {
  void* probe = count == 2 ? dlopen(arguments[1], RTLD_NOW) : nullptr;
  if (probe == nullptr)
    return std::fputs(count == 2 ? dlerror() : "usage: host PROBE", stderr) == EOF ? 2 : 1;
  for (const char* step : {"rocwheel_probe_check", "rocwheel_probe_finish"})
    reinterpret_cast<void (*)()>(dlsym(probe, step))();
  return 0;
}
