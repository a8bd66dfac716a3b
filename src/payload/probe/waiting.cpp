// Spares the checks two waits of ROCm's libraries that prove nothing. It is preloaded with the file guard.

#include <dlfcn.h>
#include <poll.h>

#include <algorithm>
#include <ctime>
#include <span>

#include "rules.hpp"

namespace rocwheel::probe {
namespace {

template <class Function>
Function* next(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

/// While its helper compiles, rocFFT polls a descriptor that it has closed, and so keeps a core busy.
int rest_if_only_closed(int ready, std::span<const pollfd> files, int milliseconds) {
  const timespec rest = {0, 1'000'000};
  if (ready > 0 && milliseconds != 0 && ready == std::ranges::count(files, POLLNVAL, &pollfd::revents))
    nanosleep(&rest, nullptr);
  return ready;
}

/// SQLite syncs the caches of rocFFT and MIOpen, and that waits for the disk, which is busy with the
/// artifact that was just written. The clean room's files are removed in a moment.
bool is_scratch(int file) {
  std::array<char, 32> link = {};
  Path path = {};
  std::snprintf(link.data(), link.size(), "/proc/self/fd/%d", file);
  return syscall(SYS_readlinkat, AT_FDCWD, link.data(), path.data(), path.size() - 1) > 0 &&
         rules().lists(Rule::scratch, path.data());
}

}  // namespace

ROCWHEEL_HOOK(int, poll, pollfd* files, nfds_t count, int milliseconds) {
  static auto* const real = next<decltype(hook_poll)>("poll");
  return rest_if_only_closed(real(files, count, milliseconds), {files, count}, milliseconds);
}

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
ROCWHEEL_HOOK(int, __poll_chk, pollfd* files, nfds_t count, int milliseconds, std::size_t size) {
  static auto* const real = next<decltype(hook___poll_chk)>("__poll_chk");
  return rest_if_only_closed(real(files, count, milliseconds, size), {files, count}, milliseconds);
}

ROCWHEEL_HOOK(long, fsync, int file) { return is_scratch(file) ? 0 : syscall(SYS_fsync, file); }
ROCWHEEL_HOOK(long, fdatasync, int file) { return is_scratch(file) ? 0 : syscall(SYS_fdatasync, file); }

}  // namespace rocwheel::probe
