#pragma once

#include <vector>

#include "rocwheel/pe/file.hpp"

namespace rocwheel::pe {

/// One entry of the import or delay-import table.
struct Descriptor {
  std::uint64_t name_field;  ///< Where in the file its pointer to the name is.
  std::string name;
  bool unlisted = false;  ///< A delay import that no data directory leads to, and that LIEF therefore misses.
};

std::vector<Descriptor> find_descriptors(const File& file);

}  // namespace rocwheel::pe
