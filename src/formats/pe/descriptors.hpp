#pragma once

#include "formats/pe/file.hpp"

namespace rocwheel::pe {

/// One entry of the import or delay-import table.
struct Descriptor {
  std::uint64_t name_field;  ///< Where in the file its pointer to the name is.
  std::string name;
  bool delayed = false;
  std::uint64_t symbols = 0;  ///< The address of its list of names and ordinals.
};

std::vector<Descriptor> find_descriptors(const File& file);

}  // namespace rocwheel::pe
