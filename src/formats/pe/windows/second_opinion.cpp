// LIEF is not to be had for Windows. An edit is still read back by our own reader.

#include "formats/pe/editor.hpp"

namespace rocwheel::pe {

void confirm_with_lief(const File& /*file*/) {}

}  // namespace rocwheel::pe
