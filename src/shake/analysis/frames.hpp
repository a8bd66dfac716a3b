#pragma once

// The tables by which exceptions unwind, as the Linux Standard Base and the Itanium C++ ABI define them.

#include "shake/analysis/image.hpp"

namespace rocwheel::shake {

/// One entry of .eh_frame: a function, or a part of one that the compiler set apart.
struct Frame {
  io::Range range;
  io::Range rules;          ///< Its instructions for the unwinder. Zeros are valid ones, and do nothing.
  Address personality = 0;  ///< The routine, or the word that points at it; 0 for none.
  Address exception_table = 0;
  bool moves_stack = false;  ///< It has any rules.
};

/// In ascending order. Fails if two overlap.
std::vector<Frame> read_frames(const Image& image);

struct ExceptionTable {
  std::vector<Address> landing_pads;
  std::vector<Address> types;  ///< Type information, or the words that point at it.
};

ExceptionTable read_exception_table(const Image& image, const Frame& frame);

}  // namespace rocwheel::shake
