// Carries the probe for an artifact that has no Python. The probe lies beside it.

#include <windows.h>

int main() {
  HMODULE probe = LoadLibraryW(L"rocwheel-probe.dll");
  if (probe == nullptr) return static_cast<int>(GetLastError());
  reinterpret_cast<void (*)()>(GetProcAddress(probe, "rocwheel_probe"))();
  return 0;
}
