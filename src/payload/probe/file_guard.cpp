// The clean room for files other than libraries. It is preloaded, and stands before each libc call that takes
// a path. By the rules that the verifier wrote, it
//  - hides the host's ROCm data, headers and programs from the artifact's libraries;
//  - puts the virtual GPU's files in place of the kernel driver's;
//  - lets no installer remove the files that are linked into the scratch environment;
//  - notes the files that the run writes, which are not the host's;
//  - keeps the processes that are started in the clean room;
//  - tells which files were opened, for `rocwheel trace`.

#include <dlfcn.h>
#include <unwind.h>

#include <atomic>
#include <bit>
#include <cerrno>

#include "rules.hpp"

namespace rocwheel::probe {
namespace {

enum class Use : std::uint8_t { look, open, run, remove };

/// The innermost file on the call stack that `accepts` takes; null if there is none.
template <class Predicate>
const char* find_caller(const Predicate& accepts) {
  struct Search {
    const Predicate& accepts;
    const char* found;
  } search = {accepts, nullptr};
  const auto visit = [](_Unwind_Context* frame, void* state) {
    auto& [takes, found] = *static_cast<Search*>(state);
    const char* file = file_holding(_Unwind_GetIP(frame));
    if (file != nullptr && takes(file)) found = file;
    return found != nullptr ? _URC_END_OF_STACK : _URC_NO_REASON;
  };
  _Unwind_Backtrace(visit, &search);
  return search.found;
}

/// The file of the artifact on whose behalf this call is made, if its name matches `glob`.
const char* asker_inside(const char* glob) {
  return find_caller(
      [&](const char* file) { return matches(glob, file_name(file)) && rules().is_inside(file); });
}

bool is_hidden(const char* path, Use use) {
  const char* asker = nullptr;
  rules().find(Rule::hide, [&](const char* glob) {
    if (matches(glob, path) && exists(path) && !rules().is_inside(path) &&
        !rules().lists_file(Rule::scratch, path))
      asker = asker_inside(Rules::next_value(glob));
    return asker != nullptr;
  });
  if (asker != nullptr && !rules().lists(Rule::optional, path))
    report_pair(use == Use::look ? Event::hidden : Event::file_leak, path, asker);
  return asker != nullptr;
}

/// Tells of a file that a library sought in the artifact in vain, since few libraries name it in their
/// errors.
void report_if_absent(const char* path) {
  if (rules().value(Rule::report_absent) == nullptr || !rules().lists(Rule::inside, path) || exists(path))
    return;
  if (const char* asker = asker_inside("*")) report_pair(Event::absent, path, asker);
}

void report_if_traced(Event event, const char* path) {
  if (rules().value(Rule::trace) == nullptr || !exists(path) || is_written_by_the_run(path)) return;
  const auto is_asker = [](const char* file) { return !rules().lists(Rule::plumbing, file_name(file)); };
  report_traced(event, path, find_caller(is_asker));
}

/// All that a file will hold is the run's own if it is opened for writing while it is empty.
void note_open(const char* path, int descriptor) {
  struct statx file = {};
  const long mode = syscall(SYS_fcntl, descriptor, F_GETFL) & O_ACCMODE;
  if (mode != O_RDONLY && syscall(SYS_statx, descriptor, "", AT_EMPTY_PATH, STATX_ALL, &file) == 0 &&
      file.stx_size == 0)
    syscall(SYS_mkdirat, AT_FDCWD, note_on(file).data(), S_IRWXU);
  if (mode != O_WRONLY) report_if_traced(Event::opened, path);
}

/// The file that a program's name stands for. A shell command counts as its first word.
const char* find_program(const char* command, Path& path) {
  const int length = static_cast<int>(std::strcspn(command, " "));
  std::snprintf(path.data(), path.size(), "%.*s", length, command);
  if (std::strchr(path.data(), '/') != nullptr) return exists(command) ? command : path.data();
  for (const char* folder = std::getenv("PATH"); folder != nullptr && *folder != '\0';) {
    const int size = static_cast<int>(std::strcspn(folder, ":"));
    std::snprintf(path.data(), path.size(), "%.*s/%.*s", size, folder, length, command);
    if (exists(path.data())) return path.data();
    folder += folder[size] == ':' ? size + 1 : size;
  }
  return command;
}

/// The path to pass on to libc; null if the call is to fail.
const char* judge(const char* path, Use use, Path& buffer) {
  if (use == Use::remove) return is_linked_in(path) ? nullptr : path;
  if (rules().lists(Rule::virtual_path, path) ||
      (use == Use::look && rules().lists(Rule::virtual_to_look_at, path))) {
    std::snprintf(buffer.data(), buffer.size(), "%s%s", rules().value(Rule::virtual_root), path);
    return buffer.data();
  }
  const char* file = use == Use::run ? find_program(path, buffer) : path;
  if (use == Use::run) report_if_traced(Event::ran, file);
  report_if_absent(file);
  return is_hidden(file, use) ? nullptr : path;
}

/// With those of the clean room's variables that a child would lack. It is never freed, since a child of
/// vfork does not come back.
char** keep_in_room(char** given) {
  auto& list = *new std::vector<const char*>;
  while (given != nullptr && *given != nullptr) list.push_back(*given++);
  rules().find(Rule::variable, [&](const char* ours) {
    const std::string_view name(ours, std::strcspn(ours, "=") + 1);
    const auto theirs =
        std::ranges::find_if(list, [&](std::string_view other) { return other.starts_with(name); });
    if (theirs == list.end()) {
      list.push_back(ours);
    } else if (name == "LD_PRELOAD=" && std::strstr(*theirs, ours + name.size()) == nullptr) {
      *theirs = (new std::string(std::string(ours) + ":" + (*theirs + name.size())))->c_str();
    }
    return false;
  });
  list.push_back(nullptr);
  return const_cast<char**>(list.data());
}

/// A libc call. All of them take at most six integers and pointers, and return one, so one type serves.
struct Hook {
  const char* name;
  Use use;
  unsigned path_at;           ///< Which argument is the path.
  long failure;               ///< What it returns when it fails.
  unsigned variables_at = 0;  ///< Which argument is a child's environment; 0 if it gets ours.
  std::atomic<void*> next = nullptr;
};

long call(Hook& hook, std::array<long, 6> arguments) {
  const int earlier_error = errno;
  Path buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init): clearing it would cost more than the call.
  long& path = arguments[hook.path_at];
  if (path != 0) {
    path = std::bit_cast<long>(judge(std::bit_cast<const char*>(path), hook.use, buffer));
    errno = hook.use == Use::remove ? EROFS : ENOENT;
    if (path == 0) return hook.failure;
  }
  if (hook.variables_at != 0) {
    long& variables = arguments[hook.variables_at];
    variables = std::bit_cast<long>(keep_in_room(std::bit_cast<char**>(variables)));
  } else if (hook.use == Use::run) {
    environ = keep_in_room(environ);
  }
  if (hook.next == nullptr) hook.next = dlsym(RTLD_NEXT, hook.name);
  errno = earlier_error;
  const auto [a, b, c, d, e, f] = arguments;
  const long result = reinterpret_cast<long (*)(long, ...)>(hook.next.load())(a, b, c, d, e, f);
  if (hook.use != Use::open || static_cast<int>(result) == hook.failure) return result;
  const int descriptor = hook.failure == 0 ? fileno(std::bit_cast<FILE*>(result)) : static_cast<int>(result);
  note_open(std::bit_cast<const char*>(path), descriptor);
  return result;
}

}  // namespace

ROCWHEEL_EXPORT int rocwheel_has_written(const char* path) { return is_written_by_the_run(path) ? 1 : 0; }

#define HOOK(name, use, ...)                                                  \
  ROCWHEEL_HOOK(long, name, long a, long b, long c, long d, long e, long f) { \
    static Hook hook = {#name, Use::use, __VA_ARGS__};                        \
    return call(hook, {a, b, c, d, e, f});                                    \
  }

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
HOOK(open, open, 0, -1)
HOOK(open64, open, 0, -1)
HOOK(__open_2, open, 0, -1)
HOOK(__open64_2, open, 0, -1)
HOOK(openat, open, 1, -1)
HOOK(openat64, open, 1, -1)
HOOK(__openat_2, open, 1, -1)
HOOK(__openat64_2, open, 1, -1)
HOOK(fopen, open, 0, 0)
HOOK(fopen64, open, 0, 0)
HOOK(mkstemp, open, 0, -1)
HOOK(mkstemp64, open, 0, -1)
HOOK(opendir, look, 0, 0)
HOOK(access, look, 0, -1)
HOOK(faccessat, look, 1, -1)
HOOK(readlink, look, 0, -1)
HOOK(stat, look, 0, -1)
HOOK(stat64, look, 0, -1)
HOOK(lstat, look, 0, -1)
HOOK(lstat64, look, 0, -1)
HOOK(fstatat, look, 1, -1)
HOOK(fstatat64, look, 1, -1)
HOOK(statx, look, 1, -1)
HOOK(__xstat, look, 1, -1)
HOOK(__xstat64, look, 1, -1)
HOOK(__lxstat, look, 1, -1)
HOOK(__lxstat64, look, 1, -1)
HOOK(unlink, remove, 0, -1)
HOOK(rename, remove, 1, -1)
HOOK(execv, run, 0, -1)
HOOK(execve, run, 0, -1, 2)
HOOK(execvp, run, 0, -1)
HOOK(execvpe, run, 0, -1, 2)
HOOK(posix_spawn, run, 1, ENOENT, 5)
HOOK(posix_spawnp, run, 1, ENOENT, 5)
HOOK(popen, run, 0, 0)
HOOK(system, run, 0, -1)
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

}  // namespace rocwheel::probe
