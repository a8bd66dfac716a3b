#include <cstdio>

#include "cli/command_line.hpp"
#include "io/interrupt.hpp"
#include "io/log.hpp"
#include "io/path.hpp"
#include "io/system.hpp"
#include "report/repair.hpp"

namespace rocwheel::cli {
namespace {

int dispatch(const std::string& program, const Strings& words) {
  if (has(Strings{"patchelf", "patchelf.exe"}, io::file_name(program))) return patch(words);
  if (!words.empty() && words[0] == "patch") return patch({words.begin() + 1, words.end()});
  CommandLine line;
  add_repair(line);
  add_audit(line);
  add_verify(line);
  add_housekeeping(line);
  add_peers(line);
  return line.run(words);
}

/// From the words themselves, since they may be what is wrong.
bool asks_for_json(const Strings& words) {
  const std::string line = " " + io::lower(io::join(words, " ")) + " ";
  return has(words, "--json") || io::contains(line, " --format json ") ||
         io::contains(line, " --format=json ");
}

int report_failure(const Error& error, const Strings& words) {
  io::log_error(error.what());
  // Standard output may be what failed.
  if (asks_for_json(words)) std::ignore = std::fputs(report::failure_as_json(error).c_str(), stdout);
  return static_cast<int>(error.failure());
}

int run(const std::string& program, const Strings& words) {
  try {
    return dispatch(program, words);
  } catch (const Error& error) {
    if (io::pending_signal() == 0) return report_failure(error, words);
    io::log_error("interrupted; no partial output was left");
    return static_cast<int>(error.failure());
  } catch (const std::bad_alloc&) {
    return report_failure(
        {Failure::error, "out of memory. Try fewer threads with -j, or give the process more"}, words);
  } catch (const std::exception& error) {
    return report_failure({Failure::error, error.what()}, words);
  }
}

}  // namespace

void print(const std::string& text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    fail_with_errno("standard output", "write to it");
}

}  // namespace rocwheel::cli

int main(int count, char** arguments) {
  const rocwheel::Strings words = rocwheel::io::start_program(count, arguments);
  return rocwheel::io::end_program(rocwheel::cli::run(words[0], {words.begin() + 1, words.end()}));
}
