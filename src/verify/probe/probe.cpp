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

Pairs read_pairs(const char* variable) {
  const char* path = std::getenv(variable);
  const std::ifstream file(path != nullptr ? path : "", std::ios::binary);
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return Pairs(bytes.str());
}

/// A plug-in may take symbols from its host without linking it, so a failure gets a second try with all
/// the artifact's other libraries in the global scope.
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
    if (dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL) == nullptr) report("unbound", path + "\n" + dlerror());
  }
}

/// Opens each library in a process that has opened nothing else of ours. The order in which initialisers run
/// and symbols bind depends on what is loaded already, so one library can hide a crash in another.
void open_each_alone(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    if (dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD) != nullptr) continue;
    begin_step("dlopen " + path, path);
    const pid_t child = fork();
    if (child == 0) {
      dlopen(path.c_str(), RTLD_NOW);
      _exit(0);
    }
    int status = 0;
    if (waitpid(child, &status, 0) == child && WIFSIGNALED(status))
      report("crashed-alone", path + "\n" + std::to_string(WTERMSIG(status)));
  }
}

/// The verifier found these nowhere, but Python code may have loaded them from where only it knows.
void report_lacking(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD) == nullptr) report("lacking", name);
  }
}

void check_compiler(const Platform& platform, const Pairs& job) {
  const std::optional<Compiler> compiler = platform.find_compiler();
  if (!compiler) throw Obstacle(platform.without_compiler);
  std::ofstream(job.last("code-file"), std::ios::binary)
      << compile_kernels(*compiler, job.last("target"), job.contains("headers"));
  report("compiler", compiler->library.path);
  look_up_bundles(job);
}

void check(const Pairs& job) {
  open_each_alone(job.all("open-alone"));
  open_libraries(job.all("open"));
  report_lacking(job.all("unfound"));
  const Platform platform = job.last("platform") == "nvidia" ? nvidia_platform() : amd_platform();
  if (job.last("check") == "compile") check_compiler(platform, job);
  if (job.last("check") == "launch") launch(platform, job);
}

}  // namespace

void begin_step(const std::string& step, const std::string& file) { report("step", file + "\n" + step); }

bool attempt(const std::string& step, const std::string& file, const std::function<void()>& work) {
  begin_step(step, file);
  try {
    work();
    return true;
  } catch (const Fault& fault) {
    report("fail", file + "\n" + step + ": " + fault.what());
    return false;
  }
}

void report(const std::string& key, const std::string& value) {
  Pairs event;
  event.add(key, value);
  const char* path = std::getenv(kEventsVariable);
  std::ofstream(path != nullptr ? path : "", std::ios::binary | std::ios::app) << event.bytes();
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

extern "C" [[gnu::visibility("default")]] void rocwheel_probe_check() {
  using namespace rocwheel::probe;
  try {
    check(read_pairs(kJobVariable));
  } catch (const Fault& fault) {
    report("fail", std::string("\n") + fault.what());
  } catch (const Obstacle& obstacle) {
    report("skip", obstacle.what());
  }
}

extern "C" [[gnu::visibility("default")]] void rocwheel_probe_finish() {
  using namespace rocwheel::probe;
  for (const Library& runtime : definers_of("hipInit")) report("HIP", runtime.path);
  for (const Library& runtime : definers_of("hsa_init")) report("HSA", runtime.path);
  begin_step("exit");
  report("done", "done");
  // The libraries' handles and the runtime's queues are still open, and taking them down proves nothing.
  if (read_pairs(kJobVariable).contains("leave-at-once")) _exit(0);
}
