// Carries the probe for an artifact that has no Python. It links nothing that the artifact might bring.

#include <dlfcn.h>

#include <cstdio>

int main(int count, char** arguments) {
  void* probe = count == 2 ? dlopen(arguments[1], RTLD_NOW) : nullptr;
  if (probe == nullptr)
    return std::fputs(count == 2 ? dlerror() : "usage: host PROBE", stderr) == EOF ? 2 : 1;
  reinterpret_cast<void (*)()>(dlsym(probe, "rocwheel_probe"))();
  return 0;
}
