#include "io/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstdlib>

#include "io/files.hpp"
#include "io/interrupt.hpp"
#include "io/path.hpp"

namespace rocwheel::io {
namespace {

std::vector<char*> pointers_to(Strings& strings) {
  std::vector<char*> pointers;
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

pid_t start(const Command& command, int output) {
  Strings arguments = command.arguments;
  Strings variables;
  for (const auto& [name, value] : command.environment)
    variables.push_back(fmt::format("{}={}", name, value));
  const std::vector<char*> argv = pointers_to(arguments);
  const std::vector<char*> envp = pointers_to(variables);
  const Descriptor nothing("/dev/null", O_RDONLY);
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) fail_with_errno(arguments[0], "start it");
  if (child == 0) {
    const rlimit no_core = {0, 0};
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &no_core);
    if (command.has_fixed_addresses) personality(ADDR_NO_RANDOMIZE);
    dup2(nothing.get(), STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    if (getppid() == parent && (command.folder.empty() || chdir(command.folder.c_str()) == 0)) {
      execve(argv[0], argv.data(), envp.data());
    }
    _exit(127);
  }
  setpgid(child, child);
  return child;
}

/// Waits up to `milliseconds` for output. True if some came.
bool collect(int pipe, int milliseconds, std::string& output) {
  pollfd watch = {pipe, POLLIN, 0};
  if (poll(&watch, 1, milliseconds) <= 0) return false;
  std::array<char, 16384> buffer = {};
  const ssize_t count = read(pipe, buffer.data(), buffer.size());
  if (count <= 0) {
    poll(nullptr, 0, std::min(milliseconds, 2));
    return false;
  }
  append_output(output, {buffer.data(), static_cast<std::size_t>(count)});
  return true;
}

/// Leaves the child a zombie, so that its process group cannot be given to another.
bool has_ended(pid_t child) {
  siginfo_t info = {};
  return waitid(P_PID, static_cast<id_t>(child), &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

}  // namespace

Environment current_environment() {
  Environment variables;
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    const std::size_t equals = text.find('=');
    if (equals != std::string::npos) variables[text.substr(0, equals)] = text.substr(equals + 1);
  }
  return variables;
}

std::string find_program(const std::string& name) {
  const Strings folders = contains(name, "/") ? Strings{""} : words(environment("PATH"), ":");
  for (const std::string& folder : folders) {
    const std::string path = join_path(folder, name);
    if (is_file(path) && access(path.c_str(), X_OK) == 0) return absolute_path(path);
  }
  return "";
}

std::string environment(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value == nullptr ? "" : value;
}

std::string Outcome::describe() const {
  static const std::map<int, std::string> names = {
      {SIGSEGV, "SIGSEGV"}, {SIGABRT, "SIGABRT"}, {SIGBUS, "SIGBUS"},
      {SIGILL, "SIGILL"},   {SIGFPE, "SIGFPE"},   {SIGKILL, "SIGKILL"},
      {SIGTERM, "SIGTERM"}, {SIGTRAP, "SIGTRAP"}, {SIGINT, "SIGINT"}};
  if (timed_out) return "did not finish in time";
  if (signal == 0) return fmt::format("exited with {}", exit_code);
  return "was killed by " + (names.contains(signal) ? names.at(signal) : fmt::format("signal {}", signal));
}

Outcome run(const Command& command) {
  std::array<int, 2> ends = {};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_with_errno(command.arguments[0], "start it");
  const Descriptor reader(ends[0], "a pipe");
  Descriptor writer(ends[1], "a pipe");
  const pid_t child = start(command, writer.get());
  writer.close();

  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + std::chrono::duration<double>(command.timeout_seconds);
  Outcome outcome;
  while (!has_ended(child) && pending_signal() == 0 && !outcome.timed_out) {
    collect(reader.get(), 50, outcome.output);
    outcome.timed_out = Clock::now() > deadline;
  }
  kill(-child, SIGKILL);
  int status = 0;
  waitpid(child, &status, 0);
  // Bounded, since a grandchild that left the group may write for ever.
  for (int reads = 0; reads < 64 && collect(reader.get(), 0, outcome.output);) ++reads;
  throw_if_interrupted();
  if (WIFEXITED(status)) outcome.exit_code = WEXITSTATUS(status);
  if (WIFSIGNALED(status) && !outcome.timed_out) outcome.signal = WTERMSIG(status);
  return outcome;
}

}  // namespace rocwheel::io
