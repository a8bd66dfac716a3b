#include "io/system.hpp"

#include <gnu/libc-version.h>
#include <malloc.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <array>
#include <clocale>
#include <csignal>
#include <thread>

#include "io/files.hpp"
#include "io/interrupt.hpp"
#include "io/log.hpp"
#include "io/path.hpp"

namespace rocwheel::io {
namespace {

void ignore_signal(int /*number*/) {}

void handle(int number, void (*handler)(int)) {
  struct sigaction action = {};
  sigaction(number, nullptr, &action);
  if (action.sa_handler == SIG_IGN) return;  // nohup's choice stands.
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(number, &action, nullptr);
}

}  // namespace

bool host_is_windows() { return false; }

std::string own_program() { return "/proc/self/exe"; }

Version glibc_version() { return parse_version(gnu_get_libc_version()); }

std::string user_cache_folder() {
  if (std::string chosen = environment("XDG_CACHE_HOME"); chosen.starts_with('/')) return chosen;
  const std::string home = environment("HOME");
  return home.empty() ? "" : home + "/.cache";
}

void catch_signals() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) handle(number, note_signal);
  // An empty handler, unlike SIG_IGN, is not inherited by the programs that we run.
  for (const int number : {SIGPIPE, SIGXFSZ}) handle(number, ignore_signal);
}

Strings start_program(int count, char** arguments) {
  catch_signals();
  if (rlimit files = {}; getrlimit(RLIMIT_NOFILE, &files) == 0) {  // Each cache hit holds a descriptor.
    files.rlim_cur = std::max(files.rlim_cur, std::min<rlim_t>(files.rlim_max, 65536));
    setrlimit(RLIMIT_NOFILE, &files);
  }
  return count > 0 ? Strings(arguments, arguments + count) : Strings{""};
}

int end_program(int exit_code) {
  if (const int number = pending_signal();
      number != 0 && exit_code != 0 && std::signal(number, SIG_DFL) != SIG_ERR)
    std::ignore = std::raise(number);
  return exit_code;
}

Strings expand_operand(const std::string& word) { return {word}; }

bool is_terminal(int descriptor) { return isatty(descriptor) == 1 && environment("TERM") != "dumb"; }

std::string_view path_separators() { return "/"; }

std::size_t root_length(std::string_view path) { return path.starts_with('/') ? 1 : 0; }

Strings split_paths(std::string_view list) { return words(list, ":"); }

std::string join_paths(const Strings& paths) { return join(paths, ":"); }

unsigned allowed_cores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return std::thread::hardware_concurrency();
  return static_cast<unsigned>(CPU_COUNT(&allowed));
}

std::optional<std::uint64_t> limit_of(Resource resource) {
  constexpr std::array kNumbers = {RLIMIT_AS, RLIMIT_DATA, RLIMIT_FSIZE, RLIMIT_CPU, RLIMIT_NOFILE};
  rlimit value = {};
  if (getrlimit(kNumbers.at(static_cast<std::size_t>(resource)), &value) != 0 ||
      value.rlim_cur == RLIM_INFINITY)
    return std::nullopt;
  return value.rlim_cur;
}

int signal_of(Resource resource) {
  return resource == Resource::file_size ? SIGXFSZ : resource == Resource::processor_time ? SIGXCPU : 0;
}

bool is_mounted_noexec(const std::string& folder) {
  struct statvfs mount = {};
  return statvfs(folder.c_str(), &mount) == 0 && (mount.f_flag & ST_NOEXEC) != 0;
}

std::span<char> map_memory(std::size_t size) {
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  madvise(start, size, MADV_HUGEPAGE);
  return {static_cast<char*>(start), size};
}

void unmap_memory(std::span<char> memory) { munmap(memory.data(), memory.size()); }

void release_free_memory() { malloc_trim(0); }

ThreadLocale::ThreadLocale(Text text) {
  locale_t locale = newlocale(LC_CTYPE_MASK, text == Text::utf8 ? "C.UTF-8" : "C", nullptr);
  restore_ = [locale, previous = uselocale(locale)] {
    uselocale(previous);
    if (locale != nullptr) freelocale(locale);
  };
}

ThreadLocale::~ThreadLocale() { restore_(); }

}  // namespace rocwheel::io
