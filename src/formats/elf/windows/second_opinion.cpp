// LIEF is not to be had for Windows.

#include "formats/elf/editor.hpp"

namespace rocwheel::elf {

bool confirm_with_lief(const File& /*file*/) { return false; }

}  // namespace rocwheel::elf
