// The clean room. The loader consults this library (see rtld-audit(7)) about every file that it considers,
// for DT_NEEDED and dlopen alike, and it can say no. That takes neither root nor a namespace.
//
// It runs in a namespace of its own with a second copy of libc, so it uses nothing else.

#include <fcntl.h>
#include <fnmatch.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <cstring>

#include "protocol.hpp"

namespace {

const char* job = nullptr;
const char* job_end = nullptr;

/// Whether `text` matches a glob that the job lists under `key`.
bool listed(const char* key, const char* text) {
  for (const char* at = job; at < job_end;) {
    const char* value = at + std::strlen(at) + 1;
    if (std::strcmp(at, key) == 0 && fnmatch(value, text, FNM_CASEFOLD) == 0) return true;
    at = value + std::strlen(value) + 1;
  }
  return false;
}

const char* file_name(const char* path) {
  const char* slash = std::strrchr(path, '/');
  return slash != nullptr ? slash + 1 : path;
}

iovec piece(const char* text, std::size_t terminators) {
  return {const_cast<char*>(text), std::strlen(text) + terminators};
}

void report(const char* key, const char* path, const char* asker) {
  const char* events = std::getenv(rocwheel::probe::kEventsVariable);
  const int file = events == nullptr ? -1 : open(events, O_WRONLY | O_APPEND | O_CLOEXEC);
  if (file < 0) return;
  const std::array<iovec, 4> pieces = {piece(key, 1), piece(path, 0), piece("\n", 0), piece(asker, 1)};
  if (writev(file, pieces.data(), pieces.size()) < 0) _exit(125);
  close(file);
}

bool is_inside(const char* path) {
  std::array<char, PATH_MAX> real = {};
  return realpath(path, real.data()) != nullptr && listed("inside", real.data());
}

}  // namespace

extern "C" [[gnu::visibility("default")]] unsigned la_version(unsigned version) {
  const char* path = std::getenv(rocwheel::probe::kJobVariable);
  const int file = path == nullptr ? -1 : open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return 0;
  const auto size = static_cast<std::size_t>(lseek(file, 0, SEEK_END));
  const void* bytes = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  close(file);
  if (bytes == MAP_FAILED) return 0;
  job = static_cast<const char*>(bytes);
  job_end = job + size;
  report("guarded", "", "");
  return version < LAV_CURRENT ? version : LAV_CURRENT;
}

/// The cookie starts as the asking file's link_map.
extern "C" [[gnu::visibility("default")]] char* la_objsearch(const char* name, uintptr_t* cookie,
                                                             unsigned /*flag*/) {
  char* const go_on = const_cast<char*>(name);
  if (std::strchr(name, '/') == nullptr || access(name, F_OK) != 0) return go_on;
  const char* asker =
      reinterpret_cast<const link_map*>(*cookie)->l_name;  // NOLINT(performance-no-int-to-ptr)
  if (is_inside(name)) {
    report("inside", name, asker);
    return go_on;
  }
  if (listed("allow", file_name(name)) || listed("allow-path", name)) return go_on;
  // The interpreter and other packages have needs of their own. Python code can ask too, through ctypes.
  const bool from_artifact = asker[0] == '\0' ? is_inside("/proc/self/exe") : is_inside(asker);
  if (!from_artifact && !(listed("agent", file_name(asker)) && listed("deny", file_name(name)))) return go_on;
  report("leak", name, asker);
  return nullptr;
}
