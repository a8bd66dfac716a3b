#pragma once

// An artifact's Python can call any export by its name, through ctypes or cffi.

#include "shake/shake.hpp"

namespace rocwheel::shake {

/// Every word of the inputs' Python files that could be a symbol's name, once each and in order.
Strings list_script_words(const std::vector<Input>& inputs);

}  // namespace rocwheel::shake
