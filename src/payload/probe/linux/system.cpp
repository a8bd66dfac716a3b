#include <dlfcn.h>
#include <link.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "../probe.hpp"

namespace rocwheel::probe {
namespace {

bool is_loaded(const std::string& name) { return dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD) != nullptr; }

/// Puts these libraries into the global scope, in whatever order lets the most of them in.
void open_globally(std::vector<std::string> paths) {
  const auto opens = [](const std::string& path) {
    return dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL) != nullptr;
  };
  for (bool progressed = true; progressed;) progressed = std::erase_if(paths, opens) != 0;
}

/// A file that is refused gets a second try with all the others in the global scope. Whether a user gets it
/// that far is for `open_alone` to show.
bool open_in_any_order(const std::vector<std::string>& paths) {
  const auto opens = [](const std::string& path, int scope) {
    begin_step("dlopen " + path, path);
    if (dlopen(path.c_str(), RTLD_NOW | scope) == nullptr) return false;
    report(Event::bound, path);
    return true;
  };
  std::vector<std::string> left = paths;
  std::erase_if(left, [&](const std::string& path) { return opens(path, RTLD_LOCAL); });
  if (left.empty()) return true;
  for (const std::string& path : paths) dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
  bool has_all = true;
  for (const std::string& path : left) {
    if (opens(path, RTLD_GLOBAL)) continue;
    report(Event::unbound, path + "\n" + dlerror());
    has_all = false;
  }
  return has_all;
}

void open_or_report(const std::string& path, const Pairs<Job>& job) {
  if (dlopen(path.c_str(), RTLD_NOW) != nullptr) return;
  const std::vector<std::string> of_programs = job.all(Job::program_library);
  open_globally(of_programs);
  begin_step("dlopen " + path, path);
  if (dlopen(path.c_str(), RTLD_NOW) == nullptr) {
    report(Event::refused_alone, path + "\n" + dlerror());
  } else if (std::ranges::find(of_programs, path) == of_programs.end()) {
    report(Event::remark, path + " opens only as a plug-in, with the programs' libraries loaded");
  }
}

/// Opens a library in a process that has opened no other. What is loaded already decides which names are
/// found and how symbols bind, so one library can hide a refusal or a crash of another. False if the library
/// ended it.
bool open_alone(const std::string& path, const Pairs<Job>& job) {
  constexpr int kSurvived = 86;
  if (is_loaded(path)) return true;
  begin_step("dlopen " + path, path);
  // The only one needs no second process, unless the others are to be tried whatever becomes of it.
  if (job.all(Job::open_alone).size() == 1 && !job.contains(Job::entry)) {
    open_or_report(path, job);
    return true;
  }
  const pid_t child = fork();
  if (child == 0) {
    open_or_report(path, job);
    _exit(kSurvived);
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child)
    throw Obstacle("no process can be started to open " + path);
  if (WIFEXITED(status) && WEXITSTATUS(status) == kSurvived) return true;
  report(Event::ended_alone, path + "\n" + std::to_string(WIFSIGNALED(status) ? WTERMSIG(status) : 0) + "\n" +
                                 std::to_string(WEXITSTATUS(status)));
  return false;
}

}  // namespace

void* open_library(const std::string& path_or_name) { return dlopen(path_or_name.c_str(), RTLD_NOW); }

void* find_symbol(void* library, const char* name) {
  return dlsym(library != nullptr ? library : RTLD_DEFAULT, name);
}

bool open_libraries(const Pairs<Job>& job) {
  open_globally(job.all(Job::loaded_first));
  std::vector<std::string> paths = job.all(Job::open);
  for (const std::string& path : job.all(Job::open_alone)) {
    if (!open_alone(path, job)) std::erase(paths, path);
  }
  return open_in_any_order(paths);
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

std::filesystem::path path_in_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string explain_lack_of_gpu() {
  if (access("/dev/kfd", R_OK | W_OK) == 0) {
    return "no GPU is visible, though /dev/kfd is there. Check HIP_VISIBLE_DEVICES, /dev/dri, and that this "
           "ROCm supports the GPU and its driver";
  }
  if (errno != ENOENT) return "no permission on /dev/kfd. Add this user to the render and video groups";
  if (access("/dev/dxg", F_OK) == 0) {
    return "no GPU is visible through /dev/dxg. Under WSL the HSA runtime must be AMD's build for WSL, "
           "or find librocdxg: leave it outside with --exclude hsa-runtime64";
  }
  return "no GPU: there is no /dev/kfd. In a container, pass --device /dev/kfd --device /dev/dri, "
         "or under WSL --device /dev/dxg";
}

const char* name_of_cuda_driver() { return "libcuda.so.1"; }

}  // namespace rocwheel::probe
