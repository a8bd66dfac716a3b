#pragma once

// Lays a sketch out in rows, from top to bottom, within a given width.
//
// A box lies below all that need it. An arrow that skips a row runs through it in a narrow lane of its own,
// and bends only in the gaps between rows, so no arrow crosses a box. Arrows to the same box share a lane.

#include <cstddef>

#include "report/sketch.hpp"

namespace rocwheel::report {

struct Layout {
  struct Size {
    double width = 0, height = 0;
  };

  /// A box, or a lane that leads to one.
  struct Slot {
    std::size_t box = 0;
    bool is_lane = false;
    bool at_run_time = false;  ///< Of a lane.
    std::size_t row = 0;
    double centre = 0;
    Size size;
  };

  /// A piece of an arrow, between slots in neighbouring rows.
  struct Step {
    std::size_t from = 0, to = 0;
    bool at_run_time = false;
  };

  struct Row {
    std::vector<std::size_t> slots;  ///< From left to right.
    double top = 0, bottom = 0;
  };

  std::vector<Slot> slots;
  std::vector<Step> steps;
  std::vector<Row> rows;
  Size size;  ///< Wider than was asked for only if one box and the lanes beside it are.
};

/// `sizes` has the size of each box.
Layout lay_out(const Sketch& sketch, const std::vector<Layout::Size>& sizes, double width);

}  // namespace rocwheel::report
