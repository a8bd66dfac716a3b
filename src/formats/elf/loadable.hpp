#pragma once

#include "formats/elf/file.hpp"

namespace rocwheel::elf {

/// Fails if the loader would refuse `changed`, or find other tables in it, for a reason that `original` did
/// not give it.
void confirm_loadable(const File& original, const File& changed);

}  // namespace rocwheel::elf
