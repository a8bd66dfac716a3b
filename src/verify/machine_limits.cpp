#include "machine_limits.hpp"

#include <sys/resource.h>
#include <sys/statvfs.h>

#include <csignal>

#include "rocwheel/io/path.hpp"
#include "rocwheel/io/process.hpp"
#include "rocwheel/io/scratch.hpp"

namespace rocwheel::verify {
namespace {

struct Limit {
  decltype(RLIMIT_AS) resource;
  const char* flag;  ///< Of ulimit.
  const char* what;
  unsigned unit;     ///< In which ulimit counts it.
  Strings symptoms;  ///< What the loader, Python, C++ and the runtime say when they meet it, in lower case.
};

const std::vector<Limit>& known_limits() {
  static const Strings of_memory = {"failed to map segment",
                                    "cannot map zero-fill",
                                    "cannot allocate memory",
                                    "memoryerror",
                                    "bad_alloc",
                                    "out of memory",
                                    "outofmemory",
                                    "out_of_resources",
                                    "memory allocation",
                                    "can't start new thread",
                                    "resource temporarily unavailable"};
  static const std::vector<Limit> limits = {
      {RLIMIT_AS, "-v", "address space", 1024, of_memory},
      {RLIMIT_DATA, "-d", "data", 1024, of_memory},
      {RLIMIT_FSIZE,
       "-f",
       "file size",
       1024,
       {"file too large", io::lower(io::Outcome{.signal = SIGXFSZ}.describe())}},
      {RLIMIT_CPU, "-t", "processor time", 1, {io::lower(io::Outcome{.signal = SIGXCPU}.describe())}},
      {RLIMIT_NPROC, "-u", "threads", 1, {"can't start new thread"}},
      {RLIMIT_NOFILE, "-n", "open files", 1, {"too many open files"}}};
  return limits;
}

/// "" if it is not set.
std::string describe_limit(const Limit& limit) {
  rlimit value = {};
  if (getrlimit(limit.resource, &value) != 0 || value.rlim_cur == RLIM_INFINITY) return "";
  return fmt::format("ulimit {} is {}, which bounds its {}. Raise or lift that", limit.flag,
                     value.rlim_cur / limit.unit, limit.what);
}

bool is_noexec(const std::string& folder) {
  struct statvfs mount = {};
  return statvfs(folder.c_str(), &mount) == 0 && (mount.f_flag & ST_NOEXEC) != 0;
}

}  // namespace

std::string find_noexec_mount(const Subject& subject) {
  if (const io::ScratchFolder scratch; is_noexec(scratch.path())) {
    return fmt::format("{} is mounted noexec, so no code runs from there. Set TMPDIR to another folder",
                       io::parent_of(scratch.path()));
  }
  return is_noexec(subject.root)
             ? "the artifact lies on a file system that is mounted noexec. Use another folder"
             : "";
}

std::string find_limit_behind(const std::string& error) {
  const std::string text = io::lower(error);
  for (const Limit& limit : known_limits()) {
    const auto shows = [&](const std::string& symptom) { return io::contains(text, symptom); };
    if (std::string words = describe_limit(limit);
        !words.empty() && std::ranges::any_of(limit.symptoms, shows))
      return words;
  }
  return "";
}

std::string describe_memory_limit() { return find_limit_behind("out of memory"); }

}  // namespace rocwheel::verify
