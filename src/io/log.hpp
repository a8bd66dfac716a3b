#pragma once

// Messages for a person, on stderr. Control characters in them are escaped.

#include <memory>
#include <mutex>
#include <set>

#include "io/parallel.hpp"
#include "rocwheel/rocwheel.hpp"

namespace rocwheel::io {

/// While it lives, messages go to its sink, at every level, and not to stderr. An empty sink changes nothing.
using LogRedirection = Scoped<LogSink>;

/// While it lives, a warning or note that was given already, for this input or another, is left out.
class SaidOnce {
 public:
  explicit SaidOnce(Strings inputs) : inputs_(std::move(inputs)) {}
  [[nodiscard]] bool is_new(std::string message) const;

 private:
  struct Said {
    std::mutex mutex;
    std::set<std::string> messages;
  };
  Strings inputs_;
  std::shared_ptr<Said> said_ = std::make_shared<Said>();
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
