#include "io/process.hpp"

#include <array>
#include <chrono>
#include <cwchar>

#include "io/files.hpp"
#include "io/interrupt.hpp"
#include "io/path.hpp"
#include "io/system.hpp"
#include "io/windows/calls.hpp"

namespace rocwheel::io {
namespace {

/// So that the child's C library reads the word back. Backslashes are special only before a quote.
std::string quote_argument(const std::string& word) {
  std::string quoted = "\"";
  std::size_t backslashes = 0;
  for (const char c : word) {
    if (c == '"') quoted.append(backslashes + 1, '\\');
    backslashes = c == '\\' ? backslashes + 1 : 0;
    quoted += c;
  }
  return quoted.append(backslashes, '\\') + '"';
}

/// A program that is started by its \\?\ name sees that in all its paths, which few can cope with.
std::string to_usual_path(const std::string& path) { return replace_all(absolute_path(path), "/", "\\"); }

std::wstring format_command_line(Strings words) {
  words[0] = to_usual_path(words[0]);
  std::ranges::transform(words, words.begin(), quote_argument);
  return to_utf16(join(words, " "));
}

std::wstring format_environment(const Environment& variables) {
  std::string block;
  for (const auto& [name, value] : variables) block += fmt::format("{}={}{}", name, value, '\0');
  return to_utf16(block + '\0');
}

/// All processes in it end when it is closed, as it is when we are killed.
Handle make_job() {
  Handle job = own_handle(CreateJobObjectW(nullptr, nullptr));
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {};
  limits.BasicLimitInformation.LimitFlags =
      JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
  SetInformationJobObject(job.get(), JobObjectExtendedLimitInformation, &limits, sizeof limits);
  return job;
}

/// Null if the program cannot be started.
Handle start_in_job(const Command& command, HANDLE job, HANDLE output) {
  const Handle nothing = own_handle(CreateFileW(L"NUL", GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_WRITE,
                                                nullptr, OPEN_EXISTING, 0, nullptr));
  // It inherits these two only, and not the pipes of children that other threads are starting.
  std::array inherited = {nothing.get(), output};
  for (HANDLE handle : inherited) SetHandleInformation(handle, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
  SIZE_T size = 0;
  InitializeProcThreadAttributeList(nullptr, 1, 0, &size);
  std::vector<char> attributes(size);
  STARTUPINFOEXW startup = {
      .StartupInfo = {.cb = sizeof startup,
                      .dwFlags = STARTF_USESTDHANDLES,
                      .hStdInput = nothing.get(),
                      .hStdOutput = output,
                      .hStdError = output},
      .lpAttributeList = reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(attributes.data())};
  InitializeProcThreadAttributeList(startup.lpAttributeList, 1, 0, &size);
  UpdateProcThreadAttribute(startup.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
                            static_cast<void*>(inherited.data()), sizeof inherited, nullptr, nullptr);

  std::wstring line = format_command_line(command.arguments),
               variables = format_environment(command.environment);
  const std::wstring folder = to_utf16(to_usual_path(command.folder));
  constexpr DWORD kFlags =
      CREATE_SUSPENDED | CREATE_NEW_PROCESS_GROUP | CREATE_UNICODE_ENVIRONMENT | EXTENDED_STARTUPINFO_PRESENT;
  PROCESS_INFORMATION child = {};
  const bool has_started =
      CreateProcessW(to_utf16(to_usual_path(command.arguments[0])).c_str(), line.data(), nullptr, nullptr,
                     TRUE, kFlags, variables.data(), folder.c_str(), &startup.StartupInfo, &child) != 0;
  DeleteProcThreadAttributeList(startup.lpAttributeList);
  if (!has_started) return own_handle(nullptr);
  AssignProcessToJobObject(job, child.hProcess);
  ResumeThread(own_handle(child.hThread).get());
  return own_handle(child.hProcess);
}

/// Keeps the tail of what has come, and does not wait. True if some came.
bool collect(HANDLE pipe, std::string& output) {
  std::array<char, 16384> buffer = {};
  DWORD count = 0;
  if (PeekNamedPipe(pipe, nullptr, 0, nullptr, &count, nullptr) == 0 || count == 0 ||
      ReadFile(pipe, buffer.data(), std::min<DWORD>(count, buffer.size()), &count, nullptr) == 0)
    return false;
  append_output(output, {buffer.data(), count});
  return true;
}

}  // namespace

// Names are in upper case, since Windows does not tell "Path" from "PATH".
Environment current_environment() {
  Environment variables;
  const std::unique_ptr<wchar_t, decltype(&FreeEnvironmentStringsW)> block(GetEnvironmentStringsW(),
                                                                           &FreeEnvironmentStringsW);
  for (const wchar_t* entry = block.get(); *entry != L'\0'; entry += std::wcslen(entry) + 1) {
    const std::wstring_view text = entry;
    const std::size_t equals = text.find(L'=', 1);
    if (equals == std::wstring_view::npos) continue;
    std::wstring name(text.substr(0, equals));
    for (wchar_t& c : name) c = c >= L'a' && c <= L'z' ? static_cast<wchar_t>(c - L'a' + L'A') : c;
    variables[to_utf8(name)] = to_utf8(text.substr(equals + 1));
  }
  return variables;
}

// A batch file is not looked for: cmd.exe would read its arguments as commands.
std::string find_program(const std::string& name) {
  const std::string file = lower(name).ends_with(".exe") ? name : name + ".exe";
  const Strings folders = has_folder(name) ? Strings{""} : split_paths(environment("PATH"));
  for (const std::string& folder : folders) {
    // An alias, as the Microsoft Store's Python is, can be started but not opened.
    const std::string path = join_path(folder, file);
    if (exists(path) && !is_folder(path)) return absolute_path(path);
  }
  return "";
}

std::string environment(const std::string& name) {
  return to_utf8(fetch_text([wide = to_utf16(name)](wchar_t* buffer, DWORD size) {
    return GetEnvironmentVariableW(wide.c_str(), buffer, size);
  }));
}

std::string Outcome::describe() const {
  static const std::map<DWORD, std::string> crashes = {{0xC0000005, "an access violation"},
                                                       {0xC000001D, "an illegal instruction"},
                                                       {0xC00000FD, "a stack overflow"},
                                                       {0xC0000135, "a DLL that was not found"},
                                                       {0xC0000139, "a function that a DLL lacks"},
                                                       {0xC0000142, "a DLL that did not start"},
                                                       {0xC0000409, "an abort"}};
  const auto status = static_cast<DWORD>(exit_code);
  if (timed_out) return "did not finish in time";
  if (crashes.contains(status)) return fmt::format("was ended by {} ({:#x})", crashes.at(status), status);
  return exit_code < 0 ? fmt::format("exited with {:#x}", status) : fmt::format("exited with {}", status);
}

Outcome run(const Command& command) {
  std::array<HANDLE, 2> ends = {};
  if (CreatePipe(ends.data(), &ends[1], nullptr, 64 * kKiB) == 0 && !note_failure())
    fail_with_errno(command.arguments[0], "start it");
  const Handle reader = own_handle(ends[0]), job = make_job();
  const Handle child = start_in_job(command, job.get(), own_handle(ends[1]).get());
  if (!child) return {.exit_code = 127};  // As on Linux.

  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + std::chrono::duration<double>(command.timeout_seconds);
  Outcome outcome;
  while (WaitForSingleObject(child.get(), collect(reader.get(), outcome.output) ? 0 : 10) == WAIT_TIMEOUT &&
         pending_signal() == 0 && !outcome.timed_out)
    outcome.timed_out = Clock::now() > deadline;
  TerminateJobObject(job.get(), 1);
  TerminateProcess(child.get(), 1);
  WaitForSingleObject(child.get(), 10'000);  // Its files cannot be deleted before it is gone.
  for (int reads = 0; reads < 64 && collect(reader.get(), outcome.output);) ++reads;
  throw_if_interrupted();
  DWORD status = 1;
  GetExitCodeProcess(child.get(), &status);
  outcome.exit_code = static_cast<int>(status);
  return outcome;
}

}  // namespace rocwheel::io
