#pragma once

// For the code that runs inside the loader or inside a libc call. It allocates nothing, and it makes system
// calls directly, since libc's wrappers may be our own hooks or the emulator's.

#include <fcntl.h>
#include <fnmatch.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "protocol.hpp"

#define ROCWHEEL_EXPORT extern "C" [[gnu::visibility("default")]]

/// Begins a function that stands before libc's. The label gives it that name without meeting libc's
/// declaration.
#define ROCWHEEL_HOOK(Result, name, ...)                      \
  ROCWHEEL_EXPORT Result hook_##name(__VA_ARGS__) asm(#name); \
  Result hook_##name(__VA_ARGS__)

namespace rocwheel::probe {

using Path = std::array<char, PATH_MAX>;

inline const char* file_name(const char* path) {
  const char* slash = std::strrchr(path, '/');
  return slash != nullptr ? slash + 1 : path;
}

/// fnmatch would take most of an import's time, so a text must first have the glob's first plain letters.
inline bool matches(const char* glob, const char* text) {
  const char* start = glob + std::strspn(glob, "*/");
  std::array<char, 16> letters = {};
  std::memcpy(letters.data(), start, std::min(std::strcspn(start, "*?[\\"), letters.size() - 1));
  return strcasestr(text, letters.data()) != nullptr && fnmatch(glob, text, FNM_CASEFOLD) == 0;
}

inline bool exists(const char* path) { return syscall(SYS_faccessat, AT_FDCWD, path, F_OK) == 0; }

/// The path of the loaded file that holds `address`: "" for the program, null for none. Unlike dladdr, it
/// searches no symbols, of which a ROCm library has very many.
inline const char* file_holding(std::uintptr_t address) {
  struct Search {
    std::uintptr_t address;
    const char* path;
  } search = {address, nullptr};
  const auto visit = [](dl_phdr_info* file, std::size_t /*size*/, void* state) {
    auto& [wanted, path] = *static_cast<Search*>(state);
    for (unsigned i = 0; i < file->dlpi_phnum; ++i) {
      const auto& segment = file->dlpi_phdr[i];
      if (segment.p_type == PT_LOAD && wanted - file->dlpi_addr - segment.p_vaddr < segment.p_memsz)
        path = file->dlpi_name;
    }
    return path != nullptr ? 1 : 0;
  };
  dl_iterate_phdr(visit, &search);
  return search.path;
}

inline bool is_marked(int signal) {
  sigset_t blocked;
  return sigprocmask(SIG_BLOCK, nullptr, &blocked) == 0 && sigismember(&blocked, signal) == 1;
}

inline bool works_for_artifact() {
  struct sigaction watch = {};
  return sigaction(kOthersSignal, nullptr, &watch) == 0 && watch.sa_handler != SIG_DFL &&
         !is_marked(kOthersSignal) && !is_marked(kAskingSignal);
}

/// Whether `asker` is Python's means of opening a library, and does so for the artifact's code.
inline bool opens_for_own_python(const char* asker) {
  constexpr std::array kMeans = {"", "libpython*", "libpypy*", "_ctypes*", "_cffi_backend*", "libffi*"};
  const auto is_asker = [&](const char* glob) { return matches(glob, file_name(asker)); };
  return asker != nullptr && works_for_artifact() && std::ranges::any_of(kMeans, is_asker);
}

class Rules {
 public:
  /// Maps the file. Outside the clean room there are no rules.
  Rules() {
    const char* folder = std::getenv(kFolderVariable);
    Path path = {};
    std::snprintf(path.data(), path.size(), "%s/rules", folder != nullptr ? folder : "");
    const long file = folder == nullptr ? -1 : syscall(SYS_openat, AT_FDCWD, path.data(), O_RDONLY);
    if (file < 0) return;
    const long size = lseek(static_cast<int>(file), 0, SEEK_END);
    const long address = syscall(SYS_mmap, nullptr, size, PROT_READ, MAP_PRIVATE, file, 0L);
    syscall(SYS_close, file);
    if (address == -1) return;
    const auto* begin = reinterpret_cast<const char*>(address);  // NOLINT(performance-no-int-to-ptr)
    for (const char* pair = begin; pair < begin + size; pair = skip(pair)) {
      auto& [first, end] = stretches_.at(pair[0]);
      if (first == nullptr) first = pair;
      end = skip(pair);
    }
  }

  /// The first value under `key` that `accepts` takes; null if there is none.
  template <class Predicate>
  const char* find(Rule key, const Predicate& accepts) const {
    const auto [first, end] = stretches_.at(letter_of(key));
    for (const char* pair = first; pair != end; pair = skip(pair)) {
      if (pair[0] == letter_of(key) && accepts(pair + 1)) return pair + 1;
    }
    return nullptr;
  }

  [[nodiscard]] const char* value(Rule key) const {
    return find(key, [](const char*) { return true; });
  }

  /// The value of the pair that follows `value`.
  static const char* next_value(const char* value) { return skip(value) + 1; }

  /// Whether `text` matches one of the globs under `key`.
  [[nodiscard]] bool lists(Rule key, const char* text) const {
    return find(key, [&](const char* glob) { return matches(glob, text); }) != nullptr;
  }

  /// As `lists`, for an existing path with its links resolved.
  [[nodiscard]] bool lists_file(Rule key, const char* path) const {
    Path real = {};
    return realpath(path, real.data()) != nullptr && lists(key, real.data());
  }

  /// Whether the file is the artifact's. The loader calls the program "".
  [[nodiscard]] bool is_inside(const char* file) const {
    return lists_file(Rule::inside, file[0] == '\0' ? "/proc/self/exe" : file);
  }

 private:
  static const char* skip(const char* text) { return text + std::strlen(text) + 1; }

  /// For each letter, the part of the file that has all of its pairs.
  std::array<std::pair<const char*, const char*>, CHAR_MAX> stretches_ = {};
};

inline const Rules& rules() {
  static const Rules all;
  return all;
}

/// Read at once, since the artifact's code may clear the environment.
inline const Rules& rules_at_start = rules();

/// Where it is noted that the run has written a file, under whatever name. An inode's number is used again,
/// so its birth counts too.
inline Path note_on(const struct statx& file) {
  Path note = {};
  if (const char* folder = rules().value(Rule::notes))
    std::snprintf(note.data(), note.size(), "%s/%u.%u.%llu.%lld.%u", folder, file.stx_dev_major,
                  file.stx_dev_minor, file.stx_ino, file.stx_btime.tv_sec, file.stx_btime.tv_nsec);
  return note;
}

/// A file that has no name at all, as from memfd_create, cannot be the host's.
inline bool is_written_by_the_run(const char* path) {
  struct statx file = {};
  const bool is_there = syscall(SYS_statx, AT_FDCWD, path, 0, STATX_ALL, &file) == 0;
  return (is_there && (file.stx_nlink == 0 || exists(note_on(file).data()))) ||
         rules().lists_file(Rule::scratch, path);
}

/// Whether the path leads through a link of the scratch environment to a file of the host's.
inline bool is_linked_in(const char* path) {
  return rules().lists(Rule::inside, path) && exists(path) && !rules().is_inside(path) &&
         !is_written_by_the_run(path);
}

/// Appends an event whose value has two fields.
inline void report_pair(Event event, const char* first, const char* second) {
  const char* events = rules().value(Rule::events);
  const long file = events == nullptr ? -1 : syscall(SYS_openat, AT_FDCWD, events, O_WRONLY | O_APPEND);
  if (file < 0) return;
  const auto piece = [](const char* text, std::size_t terminators) {
    return iovec{const_cast<char*>(text), std::strlen(text) + terminators};
  };
  const std::array<char, 2> key = {letter_of(event)};
  const std::array<iovec, 4> pieces = {piece(key.data(), 0), piece(first, 0), piece("\n", 0),
                                       piece(second, 1)};
  if (writev(static_cast<int>(file), pieces.data(), pieces.size()) < 0) _exit(125);
  syscall(SYS_close, file);
}

/// For a trace, in which the program has its path as a library does. The loader calls it "", which here
/// stands for a null `asker`: the artifact's Python, or code that no file holds.
inline void report_traced(Event event, const char* what, const char* asker) {
  Path program = {};
  const bool is_program = asker != nullptr && asker[0] == '\0';
  if (is_program) syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", program.data(), program.size() - 1);
  report_pair(event, what, asker == nullptr || is_program ? program.data() : asker);
}

}  // namespace rocwheel::probe
