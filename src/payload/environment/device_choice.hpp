// Gives a program of a split set the device wheel for the machine's GPU.
//
// The search paths lead to the first device wheel that is installed, and its libraries are loaded before any
// code runs. If another one is wanted, the program starts again with that one's libraries preloaded. They
// have the same names, and so stand in for the first's.
#pragma once

#include "gpus.hpp"

namespace rocwheel::environment {

// NOLINTBEGIN(clang-analyzer-unix.Malloc)
inline constexpr const char* kUsersChoice = "ROCWHEEL_DEVICE";
/// A label, from the launcher or from before the second start.
inline constexpr const char* kEarlierChoice = "_ROCWHEEL_DEVICE";
/// LD_PRELOAD as it was before the second start.
inline constexpr const char* kEarlierPreloads = "_ROCWHEEL_PRELOAD";

template <class Test>
Entry find_device_wheel(const Test& test) {
  for (Entry entry = Entry::first(); entry; entry = entry.next()) {
    if (entry.kind() == Kind::device_wheel && test(entry)) return entry;
  }
  return Entry::none();
}

inline Entry choose_by_name(const char* root, const char* name) {
  const auto is_installed = [&](Entry wheel) { return exists(root, wheel.path()); };
  Entry chosen =
      find_device_wheel([&](Entry wheel) { return is_installed(wheel) && is_same(name, wheel.name()); });
  if (!chosen)
    chosen = find_device_wheel(
        [&](Entry wheel) { return is_installed(wheel) && is_listed(name, wheel.value(), ' '); });
  if (!chosen)
    stop(format("%s is %s, and this program has no such device wheel installed", kUsersChoice, name));
  return chosen;
}

inline Entry choose_by_gpu(const char* root, Entry first) {
  const char* gpus = list_gpus();
  const char* offered = "";
  for (Entry entry = Entry::first(); entry; entry = entry.next()) {
    if (entry.kind() == Kind::device_wheel) offered = format("%s %s", offered, entry.value());
  }
  const int wanted = count_served(gpus, offered);
  if (wanted == 0) return first;
  const auto count = [&](Entry wheel) {
    return exists(root, wheel.path()) ? count_served(gpus, wheel.value()) : 0;
  };
  if (const Entry for_all = find_device_wheel([&](Entry wheel) { return count(wheel) == wanted; }))
    return for_all;
  const Entry for_some = find_device_wheel([&](Entry wheel) { return count(wheel) != 0; });
  if (!for_some) {
    const Entry absent =
        find_device_wheel([&](Entry wheel) { return count_served(gpus, wheel.value()) != 0; });
    stop(
        format("this program has no device wheel for this machine's GPU. Install its package with the extra "
               "device-%s",
               absent.name()));
  }
  if (find_device_wheel([&](Entry wheel) { return count(wheel) != 0 && wheel.name() != for_some.name(); }))
    stop(format("this machine's GPUs need different device wheels. Set %s to one of these: %s", kUsersChoice,
                gpus));
  return for_some;
}

inline void start_again_with(const char* root, Entry wheel, char** arguments) {
  const char* folder = format("%s/%s/lib", root, wheel.path());
  if (std::strpbrk(folder, " :") != nullptr) folder = name_plainly(folder);
  const char* preloads = value_of("LD_PRELOAD");
  setenv(kEarlierPreloads, preloads, 1);
  for (Entry entry = Entry::first(); entry; entry = entry.next()) {
    if (entry.kind() == Kind::device_library) preloads = format("%s:%s/%s", preloads, folder, entry.name());
  }
  setenv("LD_PRELOAD", preloads, 1);
  setenv(kEarlierChoice, wheel.name(), 1);
  const char* program = realpath("/proc/self/exe", nullptr);
  if (program != nullptr) execv(program, arguments);
  stop(
      format("this program cannot start again with its device wheel %s. Uninstall the others", wheel.name()));
}

/// Returns the wheel's folder; "" if none is in this site folder. Then Python has chosen one, or none is
/// needed.
inline const char* take_device_wheel(const char* root, char** arguments) {
  const Entry first = find_device_wheel([&](Entry wheel) { return exists(root, wheel.path()); });
  const char* name = value_of(*value_of(kEarlierChoice) != '\0' ? kEarlierChoice : kUsersChoice);
  if (!first) return "";
  const Entry chosen = *name != '\0' ? choose_by_name(root, name) : choose_by_gpu(root, first);
  const char* preloads = std::getenv(kEarlierPreloads);
  if (preloads == nullptr && chosen.name() != first.name()) start_again_with(root, chosen, arguments);
  if (preloads != nullptr && *preloads == '\0') unsetenv("LD_PRELOAD");
  if (preloads != nullptr && *preloads != '\0') setenv("LD_PRELOAD", preloads, 1);
  unsetenv(kEarlierPreloads);
  unsetenv(kEarlierChoice);
  return chosen.path();
}
// NOLINTEND(clang-analyzer-unix.Malloc)

}  // namespace rocwheel::environment
