#include "io/system.hpp"

#include <fcntl.h>
#include <io.h>
#include <malloc.h>

#include <bit>
#include <clocale>
#include <csignal>
#include <cstdio>
#include <thread>

#include "io/files.hpp"
#include "io/interrupt.hpp"
#include "io/log.hpp"
#include "io/path.hpp"
#include "io/windows/calls.hpp"
// clang-format off: it needs windows.h first.
#include <shellapi.h>
// clang-format on

namespace rocwheel::io {
namespace {

bool is_slash(std::string_view path, std::size_t at) {
  return at < path.size() && (path[at] == '/' || path[at] == '\\');
}

bool starts_with_drive(std::string_view path) {
  return path.size() >= 2 && path[1] == ':' && is_alphanumeric(path[0]) && path[0] > '9';
}

/// It runs on a thread of its own.
BOOL WINAPI note_console_event(DWORD event) {
  const bool is_key = event == CTRL_C_EVENT || event == CTRL_BREAK_EVENT;
  note_signal(is_key ? SIGINT : SIGTERM);
  // When its window is closed, the process is ended as soon as this returns.
  if (!is_key) Sleep(INFINITE);
  return TRUE;
}

/// What the console had before we set UTF-8. It outlives us.
UINT first_code_page() {
  static const UINT page = GetConsoleOutputCP();
  return page;
}

/// The paths below `folder` that match, without regard to case. Brackets mean nothing, as in cmd.exe.
Strings match_below(const std::string& folder, const std::string& step) {
  if (step.find_first_of("*?") == std::string::npos) return {join_path(folder, step)};
  const std::string pattern = replace_all(lower(step), "[", "[[]");
  Strings paths;
  for (const std::string& name : list_folder(folder.empty() ? "." : folder)) {
    if ((!name.starts_with('.') || step.starts_with('.')) && matches_glob(pattern, lower(name)))
      paths.push_back(join_path(folder, name));
  }
  return paths;
}

}  // namespace

bool host_is_windows() { return true; }

std::string own_program() {
  return from_long_path(
      fetch_text([](wchar_t* buffer, DWORD size) { return GetModuleFileNameW(nullptr, buffer, size); }));
}

Version glibc_version() { return {}; }

std::string user_cache_folder() {
  const std::string chosen = environment("XDG_CACHE_HOME");
  return normal_path(is_absolute(chosen) ? chosen : environment("LOCALAPPDATA"));
}

void catch_signals() { SetConsoleCtrlHandler(note_console_event, TRUE); }

Strings start_program(int /*count*/, char** /*arguments*/) {
  catch_signals();
  // Children inherit it. A missing DLL or a crash must not wait for somebody to close a box.
  SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX | SEM_NOOPENFILEERRORBOX);
  if (first_code_page() != 0) SetConsoleOutputCP(CP_UTF8);
  for (std::FILE* stream : {stdout, stderr}) _setmode(_fileno(stream), _O_BINARY);
  int count = 0;
  wchar_t** wide = CommandLineToArgvW(GetCommandLineW(), &count);
  Strings arguments;
  for (const wchar_t* word : std::span(wide, count)) arguments.push_back(to_utf8(word));
  LocalFree(static_cast<void*>(wide));
  return arguments.empty() ? Strings{""} : arguments;
}

int end_program(int exit_code) {
  std::ignore = std::fflush(nullptr);
  if (first_code_page() != 0) SetConsoleOutputCP(first_code_page());
  return pending_signal() != 0 && exit_code != 0 ? static_cast<int>(STATUS_CONTROL_C_EXIT) : exit_code;
}

Strings expand_operand(const std::string& word) {
  const std::size_t root = root_length(word);
  if (word.find_first_of("*?", root) == std::string::npos) return {word};
  Strings found = {word.substr(0, root)};
  for (const std::string& step : words(word.substr(root), path_separators())) {
    for (const std::string& folder : std::exchange(found, {})) append(found, match_below(folder, step));
  }
  std::erase_if(found, [](const std::string& path) { return !exists(path); });
  return found.empty() ? Strings{word} : found;
}

bool is_terminal(int descriptor) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  auto* const console = reinterpret_cast<HANDLE>(_get_osfhandle(descriptor));
  DWORD mode = 0;
  return environment("TERM") != "dumb" && GetConsoleMode(console, &mode) != 0 &&
         SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0;
}

std::string_view path_separators() { return "/\\"; }

std::size_t root_length(std::string_view path) {
  if (starts_with_drive(path)) return is_slash(path, 2) ? 3 : 2;
  if (!is_slash(path, 0) || !is_slash(path, 1) || is_slash(path, 2)) return is_slash(path, 0) ? 1 : 0;
  // A server and its share, or "?" and a drive.
  const std::size_t server_end = path.find_first_of(path_separators(), 2);
  const std::size_t share_end = server_end == std::string_view::npos
                                    ? server_end
                                    : path.find_first_of(path_separators(), server_end + 1);
  return share_end == std::string_view::npos ? path.size() : share_end + 1;
}

// A colon that ends no drive parts entries too, so that one pyproject.toml serves both systems.
Strings split_paths(std::string_view list) {
  Strings paths;
  for (const std::string& entry : words(replace_all(std::string(list), "\"", ""), ";")) {
    for (std::string_view rest = entry; !rest.empty();) {
      const std::size_t root =
          starts_with_drive(rest) && !is_slash(rest, 2) && rest.size() > 2 ? 0 : root_length(rest);
      const std::size_t end = std::min(rest.find(':', root), rest.size());
      if (end != 0) paths.emplace_back(rest.substr(0, end));
      rest.remove_prefix(std::min(end + 1, rest.size()));
    }
  }
  return paths;
}

std::string join_paths(const Strings& paths) { return join(paths, ";"); }

unsigned allowed_cores() {
  DWORD_PTR allowed = 0, all = 0;
  // A process that spans more than 64 cores has no mask.
  if (GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all) == 0 || allowed == 0)
    return std::thread::hardware_concurrency();
  return static_cast<unsigned>(std::popcount(allowed));
}

std::optional<std::uint64_t> limit_of(Resource /*resource*/) { return std::nullopt; }
int signal_of(Resource /*resource*/) { return 0; }
bool is_mounted_noexec(const std::string& /*folder*/) { return false; }

std::span<char> map_memory(std::size_t size) {
  void* start = VirtualAlloc(nullptr, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
  if (start == nullptr) throw std::bad_alloc();
  return {static_cast<char*>(start), size};
}

void unmap_memory(std::span<char> memory) { VirtualFree(memory.data(), 0, MEM_RELEASE); }

void release_free_memory() { _heapmin(); }

// In the "C" locale, Windows' libarchive would turn UTF-8 into Latin-1.
ThreadLocale::ThreadLocale(Text /*text*/) {
  const int sharing = _configthreadlocale(_ENABLE_PER_THREAD_LOCALE);
  restore_ = [sharing, previous = std::string(std::setlocale(LC_CTYPE, nullptr))] {
    std::ignore = std::setlocale(LC_CTYPE, previous.c_str());
    _configthreadlocale(sharing);
  };
  std::ignore = std::setlocale(LC_CTYPE, ".utf8");
}

ThreadLocale::~ThreadLocale() { restore_(); }

}  // namespace rocwheel::io
