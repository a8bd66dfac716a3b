#pragma once

// Messages for a person, on stderr. Control characters in them are escaped.

#include <cstdint>
#include <functional>
#include <string>

namespace rocwheel::io {

enum class LogLevel : std::uint8_t { error, warning, note, detail };

using LogSink = std::function<void(LogLevel, const std::string&)>;

/// While it lives, this thread's messages go to `sink`, at every level, and not to stderr. So do those of the
/// threads that `parallel_for` starts for it. An empty sink changes nothing.
class LogRedirection {
 public:
  explicit LogRedirection(LogSink sink);
  LogRedirection(const LogRedirection&) = delete;
  LogRedirection& operator=(const LogRedirection&) = delete;
  ~LogRedirection();

  /// The sink of this thread; empty for stderr.
  static LogSink current();

 private:
  LogSink previous_;
};

/// Below 0 only errors are shown, at 0 also warnings and notes, above 0 also details.
void set_verbosity(int verbosity);

void log_error(const std::string& message);
void log_warning(const std::string& message);
void log_note(const std::string& message);
void log_detail(const std::string& message);

inline constexpr int kStandardError = 2;

/// Whether `descriptor` is a terminal that can show colour and redraw a line.
bool is_terminal(int descriptor);
/// As `is_terminal`, unless NO_COLOR is set.
bool wants_colour(int descriptor);

}  // namespace rocwheel::io
