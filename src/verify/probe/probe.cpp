#include "probe.hpp"

#include <link.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>

namespace rocwheel::probe {
namespace {

Pairs<Job> read_job() {
  const char* path = std::getenv(kJobVariable);
  const std::ifstream file(path != nullptr ? path : "", std::ios::binary);
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return Pairs<Job>(bytes.str());
}

/// Puts these libraries into the global scope, in whatever order lets the most of them in.
void open_globally(std::vector<std::string> paths) {
  const auto opens = [](const std::string& path) {
    return dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL) != nullptr;
  };
  for (bool progressed = true; progressed;) progressed = std::erase_if(paths, opens) != 0;
}

/// Gets the libraries into the process by any means, for what comes after. A file that is refused gets a
/// second try with all the others in the global scope. Whether a user gets it that far is for `open_alone` to
/// show.
void open_libraries(const std::vector<std::string>& paths) {
  std::vector<std::string> left;
  for (const std::string& path : paths) {
    begin_step("dlopen " + path, path);
    if (dlopen(path.c_str(), RTLD_NOW) == nullptr) left.push_back(path);
  }
  if (left.empty()) return;
  for (const std::string& path : paths) dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
  for (const std::string& path : left) {
    begin_step("dlopen " + path, path);
    if (dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL) == nullptr)
      report(Event::unbound, path + "\n" + dlerror());
  }
}

void open_or_report(const std::string& path, const Pairs<Job>& job) {
  open_globally(job.all(Job::loaded_first));
  if (dlopen(path.c_str(), RTLD_NOW) != nullptr) return;
  const std::vector<std::string> of_programs = job.all(Job::program_library);
  open_globally(of_programs);
  if (dlopen(path.c_str(), RTLD_NOW) == nullptr) {
    report(Event::refused_alone, path + "\n" + dlerror());
  } else if (std::ranges::find(of_programs, path) == of_programs.end()) {
    report(Event::needs_program, path);
  }
}

/// Opens each library in a process that has opened no other. What is loaded already decides which names are
/// found and how symbols bind, so one library can hide a refusal or a crash of another.
void open_each_alone(const Pairs<Job>& job) {
  for (const std::string& path : job.all(Job::open_alone)) {
    if (dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD) != nullptr) continue;
    begin_step("dlopen " + path, path);
    const pid_t child = fork();
    if (child == 0) {
      open_or_report(path, job);
      _exit(0);
    }
    int status = 0;
    if (waitpid(child, &status, 0) == child && WIFSIGNALED(status))
      report(Event::crashed_alone, path + "\n" + std::to_string(WTERMSIG(status)));
  }
}

/// The verifier found these nowhere, but Python code may have loaded them from where only it knows.
void report_lacking(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD) == nullptr) report(Event::lacking, name);
  }
}

void check_compiler(const Platform& platform, const Pairs<Job>& job) {
  const std::optional<Compiler> compiler = platform.find_compiler();
  if (!compiler) throw Obstacle(platform.without_compiler);
  const auto [target, file] = cut_field(job.last(Job::compile));
  std::ofstream(file, std::ios::binary) << compile_kernels(*compiler, target, job.contains(Job::headers));
  report(Event::compiler, compiler->library.path);
  look_up_bundles(job);
}

void check(const Pairs<Job>& job) {
  open_globally(job.all(Job::loaded_first));
  open_libraries(job.all(Job::open));
  for (const std::string& name : job.all(Job::runtime)) {
    if (definers_of("hipInit").empty()) dlopen(name.c_str(), RTLD_NOW);
  }
  report_lacking(job.all(Job::unfound));
  const Platform platform = job.last(Job::platform) == "nvidia" ? nvidia_platform() : amd_platform();
  if (job.contains(Job::compile)) check_compiler(platform, job);
  if (job.contains(Job::launch)) launch(platform, job);
}

}  // namespace

void begin_step(const std::string& step, const std::string& file) { report(Event::step, file + "\n" + step); }

bool attempt(const std::string& step, const std::string& file, const std::function<void()>& work) {
  begin_step(step, file);
  try {
    work();
    return true;
  } catch (const Fault& fault) {
    report(Event::fault, file + "\n" + step + ": " + fault.what());
    return false;
  }
}

void report(Event event, const std::string& value) {
  Pairs<Event> events;
  events.add(event, value);
  const char* path = std::getenv(kEventsVariable);
  std::ofstream(path != nullptr ? path : "", std::ios::binary | std::ios::app) << events.bytes();
}

std::vector<Library> definers_of(const char* symbol) {
  std::vector<std::string> paths;
  const auto collect = [](dl_phdr_info* info, std::size_t /*size*/, void* list) {
    static_cast<std::vector<std::string>*>(list)->emplace_back(info->dlpi_name);
    return 0;
  };
  dl_iterate_phdr(collect, &paths);
  std::vector<Library> found;
  for (const std::string& path : paths) {
    void* handle = path.empty() ? nullptr : dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    const void* address = handle == nullptr ? nullptr : dlsym(handle, symbol);
    Dl_info owner = {};
    if (address != nullptr && dladdr(address, &owner) != 0 && path == owner.dli_fname)
      found.push_back({path, handle});
  }
  return found;
}

}  // namespace rocwheel::probe

extern "C" [[gnu::visibility("default")]] void rocwheel_probe_open_alone() {
  using namespace rocwheel::probe;
  open_each_alone(read_job());
}

extern "C" [[gnu::visibility("default")]] void rocwheel_probe_check() {
  using namespace rocwheel::probe;
  try {
    check(read_job());
  } catch (const Fault& fault) {
    report(Event::fault, std::string("\n") + fault.what());
  } catch (const Obstacle& obstacle) {
    report(Event::obstacle, obstacle.what());
  }
}

extern "C" [[gnu::visibility("default")]] void rocwheel_probe_finish() {
  using namespace rocwheel::probe;
  for (const Library& runtime : definers_of("hipInit")) report(Event::hip_runtime, runtime.path);
  for (const Library& runtime : definers_of("hsa_init")) report(Event::hsa_runtime, runtime.path);
  begin_step("exit");
  report(Event::done, "");
  // The libraries' handles and the runtime's queues are still open, and taking them down proves nothing.
  if (read_job().contains(Job::leave_at_once)) _exit(0);
}
