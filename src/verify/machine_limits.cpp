#include "machine_limits.hpp"

#include "io/system.hpp"
#include "rocwheel/io/path.hpp"
#include "rocwheel/io/process.hpp"
#include "rocwheel/io/scratch.hpp"

namespace rocwheel::verify {
namespace {

struct Limit {
  io::Resource resource;
  const char* flag;  ///< Of ulimit.
  const char* what;
  unsigned unit;     ///< In which ulimit counts it.
  Strings symptoms;  ///< What the loader, Python, C++ and the runtime say when they meet it, in lower case.
};

std::string death_at(io::Resource limit) {
  return io::lower(io::Outcome{.signal = io::signal_of(limit)}.describe());
}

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
      {io::Resource::address_space, "-v", "address space", 1024, of_memory},
      {io::Resource::data, "-d", "data", 1024, of_memory},
      {io::Resource::file_size,
       "-f",
       "file size",
       1024,
       {"file too large", death_at(io::Resource::file_size)}},
      {io::Resource::processor_time, "-t", "processor time", 1, {death_at(io::Resource::processor_time)}},
      {io::Resource::threads, "-u", "threads", 1, {"can't start new thread"}},
      {io::Resource::open_files, "-n", "open files", 1, {"too many open files"}}};
  return limits;
}

/// "" if it is not set.
std::string describe_limit(const Limit& limit) {
  const std::optional<std::uint64_t> value = io::limit_of(limit.resource);
  if (!value) return "";
  return fmt::format("ulimit {} is {}, which bounds its {}. Raise or lift that", limit.flag,
                     *value / limit.unit, limit.what);
}

}  // namespace

std::string find_noexec_mount(const Subject& subject) {
  if (const io::ScratchFolder scratch; io::is_mounted_noexec(scratch.path())) {
    return fmt::format("{} is mounted noexec, so no code runs from there. Set TMPDIR to another folder",
                       io::parent_of(scratch.path()));
  }
  return io::is_mounted_noexec(subject.root)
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
