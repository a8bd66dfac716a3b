#pragma once

#include "rocwheel/elf/edit.hpp"

namespace rocwheel::elf {

/// As `rewrite`, and the result's header table ends with `spare_segments` more entries of type PT_NULL.
io::SourcePtr rewrite_with_room(const File& file, const Edit& edit, std::size_t spare_segments);

}  // namespace rocwheel::elf
