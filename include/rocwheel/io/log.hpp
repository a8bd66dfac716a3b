#pragma once

// Messages for a person, on stderr. Control characters in them are escaped.

#include <string>

namespace rocwheel::io {

/// Below 0 only errors are shown, at 0 also warnings and notes, above 0 also details.
void set_verbosity(int verbosity);

void log_error(const std::string& message);
void log_warning(const std::string& message);
void log_note(const std::string& message);
void log_detail(const std::string& message);

/// Whether `descriptor` is a terminal that can show colour and redraw a line.
bool is_terminal(int descriptor);
/// As `is_terminal`, unless NO_COLOR is set.
bool wants_colour(int descriptor);

}  // namespace rocwheel::io
