// LIEF is not to be had for Windows. An edit is still read back by our own reader.

#include "rocwheel/pe/edit.hpp"

namespace rocwheel::pe {

void confirm_with_lief(const File& /*file*/) {}

}  // namespace rocwheel::pe
