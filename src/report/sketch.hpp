#pragma once

// The dependency graph, simplified until a person can read it. The JSON and DOT forms have all of it.

#include <cstddef>

#include "audit/report.hpp"

namespace rocwheel::report {

struct Sketch {
  enum class Kind : std::uint8_t { own, vendored, outside, elsewhere, refused };

  struct Arrow {
    std::size_t to = 0;
    bool at_run_time = false;  ///< Opened with dlopen or run as a helper, rather than linked.
    auto operator<=>(const Arrow&) const = default;
  };

  /// One library, a package's extension modules, or several libraries that have the same neighbours.
  struct Box {
    Kind kind = Kind::own;
    Strings labels;
    Strings files;
    std::vector<Arrow> arrows;
  };

  std::vector<Box> boxes;    ///< Each arrow leads to a later box.
  std::size_t left_out = 0;  ///< Boxes that a very large graph has no room for.
};

/// Leaves out system libraries, arrows that a longer way implies, and arrows that close a cycle.
Sketch make_sketch(const audit::Report& report);

// The parts of the HTML report that its files share.

/// Fit for an element's content and for a quoted attribute.
std::string html_text(const std::string& text);

/// A legend and two drawings, of which the page shows one: for a wide window and for a narrow one.
std::string graph_as_html(const audit::Report& report);

}  // namespace rocwheel::report
