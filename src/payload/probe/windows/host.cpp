// Carries the probe for an artifact that has no Python. The probe lies beside it.

#include <windows.h>

#include <initializer_list>

int main() {
  HMODULE probe = LoadLibraryW(L"rocwheel-probe.dll");
  if (probe == nullptr) return static_cast<int>(GetLastError());
  for (const char* step : {"rocwheel_probe_check", "rocwheel_probe_finish"})
    reinterpret_cast<void (*)()>(GetProcAddress(probe, step))();
  return 0;
}
