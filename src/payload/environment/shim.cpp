// Leads one vendored library to its own files, where it would ask the whole process.
//
// That library's imports of dl_iterate_phdr and getenv are renamed to the functions here. Nothing else in the
// process sees a difference, so another copy of the library goes on finding its own files.
#include "entries.hpp"

namespace rocwheel::environment {
namespace {

using Visitor = int (*)(dl_phdr_info*, std::size_t, void*);
constexpr std::size_t kMostEntries = 16;

const char* own_path = nullptr;
// NOLINTNEXTLINE(modernize-avoid-c-arrays)
const char* paths[kMostEntries];

[[gnu::constructor]] void find_paths() {
  const char* root = find_root();
  std::size_t index = 0;
  for (Entry entry = Entry::first(); entry && index < kMostEntries; entry = entry.next()) {
    paths[index] = format("%s/%s", root, entry.path());
    if (entry.kind() == Kind::own_name) own_path = paths[index];
    ++index;
  }
}

}  // namespace

[[gnu::visibility("default")]] int visit_files(Visitor visit, void* data) asm(
    "rocwheel_dl_iterate_phdr_" ROCWHEEL_SHIM_PLACEHOLDER);
[[gnu::visibility("default")]] const char* get_variable(const char* name) asm(
    "rocwheel_getenv_" ROCWHEEL_SHIM_PLACEHOLDER);
[[gnu::visibility("default")]] const char* get_trusted_variable(const char* name) asm(
    "rocwheel_secure_getenv_" ROCWHEEL_SHIM_PLACEHOLDER);

/// The caller's file has the name that it was built with, and no other file has a name. All are visited,
/// since an unwinder in the library needs their segments.
int visit_files(Visitor visit, void* data) {
  struct Call {
    Visitor visit;
    void* data;
  } call{visit, data};
  const auto rename = [](dl_phdr_info* file, std::size_t size, void* opaque) {
    const Call& asked = *static_cast<Call*>(opaque);
    dl_phdr_info shown = *file;
    shown.dlpi_name = holds(*file, reinterpret_cast<const void*>(asked.visit)) ? own_path : "";
    return asked.visit(&shown, size < sizeof shown ? size : sizeof shown, asked.data);
  };
  return dl_iterate_phdr(rename, &call);
}

/// The user's own value stands.
const char* get_variable(const char* name) {
  const char* value = std::getenv(name);
  std::size_t index = 0;
  for (Entry entry = Entry::first(); entry && index < kMostEntries; entry = entry.next(), ++index) {
    if (entry.kind() != Kind::private_variable || !is_same(entry.name(), name)) continue;
    // A package of rocwheel 0.2 sets it for the whole process, and says so.
    const char* record = format("_ROCWHEEL_SET_%s", name);
    if (value == nullptr || *value == '\0' || is_same(value, value_of(record))) return paths[index];
  }
  return value;
}

const char* get_trusted_variable(const char* name) {
  return getuid() == geteuid() && getgid() == getegid() ? get_variable(name) : nullptr;
}

}  // namespace rocwheel::environment
