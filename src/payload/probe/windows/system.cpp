#include <windows.h>
// clang-format off: it needs windows.h first.
#include <psapi.h>
// clang-format on

#include <algorithm>

#include "../probe.hpp"

namespace rocwheel::probe {
namespace {

std::filesystem::path path_of(HMODULE module) {
  std::wstring path(32768, L'\0');
  path.resize(GetModuleFileNameW(module, path.data(), static_cast<DWORD>(path.size())));
  return path;
}

std::vector<HMODULE> list_modules() {
  std::vector<HMODULE> modules(4096);
  DWORD size = 0;
  K32EnumProcessModules(GetCurrentProcess(), modules.data(),
                        static_cast<DWORD>(modules.size() * sizeof(HMODULE)), &size);
  modules.resize(std::min<std::size_t>(modules.size(), size / sizeof(HMODULE)));
  return modules;
}

bool is_loaded(const std::string& name) {
  return GetModuleHandleW(std::filesystem::path(name).filename().c_str()) != nullptr;
}

}  // namespace

void* open_library(const std::string& path_or_name) {
  std::filesystem::path path(path_or_name);
  return LoadLibraryExW(path.make_preferred().c_str(), nullptr,
                        path.has_parent_path() ? LOAD_WITH_ALTERED_SEARCH_PATH : 0);
}

void* find_symbol(void* library, const char* name) {
  return library == nullptr ? nullptr
                            : reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(library), name));
}

bool open_libraries(const Pairs<Job>& job) {
  std::vector<std::string> paths = job.all(Job::loaded_first);
  for (const std::string& path : job.all(Job::open)) paths.push_back(path);
  for (const std::string& path : paths) {
    // A package that has loaded it may have done so from another place.
    if (is_loaded(path)) continue;
    begin_step("open " + path, path);
    if (open_library(path) != nullptr) continue;
    const DWORD error = GetLastError();
    throw Fault(path + " does not load: error " + std::to_string(error));
  }
  return true;
}

std::vector<Library> definers_of(const char* symbol) {
  std::vector<Library> found;
  for (HMODULE module : list_modules()) {
    const void* address = find_symbol(module, symbol);
    HMODULE owner = nullptr;  // Another one, if the export is forwarded.
    constexpr DWORD kByAddress =
        GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
    if (address != nullptr &&
        GetModuleHandleExW(kByAddress, static_cast<const wchar_t*>(address), &owner) != 0 && owner == module)
      found.push_back({path_of(module).generic_string(), module});
  }
  return found;
}

std::filesystem::path path_in_variable(const char* name) {
  std::wstring value(32768, L'\0');
  value.resize(GetEnvironmentVariableW(std::filesystem::path(name).c_str(), value.data(),
                                       static_cast<DWORD>(value.size())));
  return value;
}

std::string explain_lack_of_gpu() {
  return "no GPU: the runtime finds none. Check AMD's display driver and HIP_VISIBLE_DEVICES, and that this "
         "ROCm supports the GPU";
}

const char* name_of_cuda_driver() { return "nvcuda.dll"; }

}  // namespace rocwheel::probe
