#pragma once

#include <link.h>

#include <cstdint>

namespace rocwheel::probe {

/// The path of the loaded file that holds `address`: "" for the program, null for none. Unlike dladdr, it
/// searches no symbols, of which a ROCm library has very many.
inline const char* file_holding(std::uintptr_t address) {
  struct Search {
    std::uintptr_t address;
    const char* path;
  } search = {address, nullptr};
  const auto visit = [](dl_phdr_info* file, std::size_t /*size*/, void* state) {
    auto& [wanted, path] = *static_cast<Search*>(state);
    for (unsigned i = 0; i < file->dlpi_phnum; ++i) {
      const auto& segment = file->dlpi_phdr[i];
      if (segment.p_type == PT_LOAD && wanted - file->dlpi_addr - segment.p_vaddr < segment.p_memsz)
        path = file->dlpi_name;
    }
    return path != nullptr ? 1 : 0;
  };
  dl_iterate_phdr(visit, &search);
  return search.path;
}

}  // namespace rocwheel::probe
