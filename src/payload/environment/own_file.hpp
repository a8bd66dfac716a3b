#pragma once

#include <link.h>

#include <cstddef>

namespace rocwheel::environment {

inline bool holds(const dl_phdr_info& file, const void* address) {
  for (unsigned i = 0; i < file.dlpi_phnum; ++i) {
    const auto& segment = file.dlpi_phdr[i];
    const ElfW(Addr) offset = reinterpret_cast<ElfW(Addr)>(address) - file.dlpi_addr - segment.p_vaddr;
    if (segment.p_type == PT_LOAD && offset < segment.p_memsz) return true;
  }
  return false;
}

/// The loader's own string for the path of this library. dladdr would need libdl on an older glibc.
inline const char* find_own_path() {
  const auto visit = [](dl_phdr_info* file, std::size_t /*size*/, void* path) {
    if (holds(*file, reinterpret_cast<const void*>(&find_own_path)))
      *static_cast<const char**>(path) = file->dlpi_name;
    return 0;
  };
  const char* path = "";
  dl_iterate_phdr(visit, static_cast<void*>(&path));
  return path;
}

}  // namespace rocwheel::environment
