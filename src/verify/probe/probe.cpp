#include "probe.hpp"

#include <link.h>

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
    report("step", "dlopen " + path);
    if (dlopen(path.c_str(), RTLD_NOW) == nullptr) left.push_back(path);
  }
  if (left.empty()) return;
  for (const std::string& path : paths) dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
  for (const std::string& path : left) {
    report("step", "dlopen " + path);
    if (dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL) == nullptr)
      report("fail", "dlopen " + path + ": " + dlerror());
  }
}

void check(const Pairs& job) {
  // Without what the environment lacks, the libraries that were to be preloaded are not there either.
  if (!read_pairs(kEventsVariable).last("unmet").empty() && !job.last("borrows").empty()) return;
  open_libraries(job.all("open"));
  const std::string kind = job.last("check");
  if (kind != "compile" && kind != "launch") return;
  const Platform platform = job.last("platform") == "nvidia" ? nvidia_platform() : amd_platform();
  if (kind == "launch") {
    launch_everywhere(platform);
    return;
  }
  const Compiler compiler = platform.find_compiler();
  std::ofstream(job.last("code-file"), std::ios::binary) << compile_kernels(compiler, job.last("target"));
  report("compiler", compiler.library.path);
  look_up_bundles(job);
}

}  // namespace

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
  } catch (const Verdict& verdict) {
    report(verdict.kind(), verdict.what());
  }
}

extern "C" [[gnu::visibility("default")]] void rocwheel_probe_finish() {
  using namespace rocwheel::probe;
  for (const Library& runtime : definers_of("hipInit")) report("HIP", runtime.path);
  for (const Library& runtime : definers_of("hsa_init")) report("HSA", runtime.path);
  report("step", "exit");
  report("done", "done");
}
