#include <sys/resource.h>

#include <csignal>

#include "commands.hpp"
#include "rocwheel/io/interrupt.hpp"
#include "rocwheel/io/log.hpp"
#include "rocwheel/io/path.hpp"

namespace rocwheel::cli {
namespace {

int dispatch(const std::string& program, const Strings& words) {
  if (io::file_name(program) == "patchelf") return patch(words);
  if (!words.empty() && words[0] == "patch") return patch({words.begin() + 1, words.end()});
  const std::optional<Arguments> arguments = parse_arguments(words);
  if (!arguments) return 0;
  io::set_verbosity(arguments->verbosity);
  const std::map<std::string, int (*)(const Arguments&)> commands = {
      {"repair", repair},      {"audit", audit}, {"verify", verify},   {"policy", manage_policies},
      {"cache", manage_cache}, {"show", show},   {"lddtree", lddtree}, {"needed", needed}};
  return commands.at(io::split(arguments->command, " ")[0])(*arguments);
}

int run(const std::string& program, const Strings& words) {
  try {
    return dispatch(program, words);
  } catch (const Error& error) {
    io::log_error(io::pending_signal() != 0 ? "interrupted; no partial output was left" : error.what());
    return static_cast<int>(error.failure());
  } catch (const std::bad_alloc&) {
    io::log_error("out of memory. Try fewer threads with -j, or give the process more");
  } catch (const std::exception& error) {
    io::log_error(error.what());
  }
  return 1;
}

}  // namespace
}  // namespace rocwheel::cli

int main(int count, char** arguments) {
  rocwheel::io::catch_signals();
  if (rlimit files = {}; getrlimit(RLIMIT_NOFILE, &files) == 0) {  // Each cache hit holds a descriptor.
    files.rlim_cur = std::max(files.rlim_cur, std::min<rlim_t>(files.rlim_max, 65536));
    setrlimit(RLIMIT_NOFILE, &files);
  }
  const int code =
      rocwheel::cli::run(count > 0 ? arguments[0] : "", {arguments + std::min(count, 1), arguments + count});
  // Dying of the signal tells a shell's loop to stop too.
  if (const int number = rocwheel::io::pending_signal();
      number != 0 && code != 0 && std::signal(number, SIG_DFL) != SIG_ERR) {
    std::ignore = std::raise(number);
  }
  return code;
}
