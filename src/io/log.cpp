#include "io/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/ansicolor_sink.h>

#include "io/files.hpp"

namespace rocwheel::io {
namespace {

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    const auto colour = wants_colour(kStandardError) ? spdlog::color_mode::always : spdlog::color_mode::never;
    spdlog::logger made("rocwheel", std::make_shared<spdlog::sinks::ansicolor_stderr_sink_mt>(colour));
    // On a terminal, a message first wipes the progress bar.
    made.set_pattern(is_terminal(kStandardError) ? "\r\x1b[K%^%l:%$ %v" : "%l: %v");
    return made;
  }();
  return instance;
}

void log(LogLevel level, spdlog::level::level_enum shown_as, const std::string& message) {
  const SaidOnce* once = Scoped<SaidOnce>::find();
  if ((level == LogLevel::warning || level == LogLevel::note) && once != nullptr && !once->is_new(message))
    return;
  if (const LogSink* redirected = LogRedirection::find(); redirected != nullptr && *redirected) {
    (*redirected)(level, printable_lines(message));
  } else {
    logger().log(shown_as, printable_lines(message));
  }
}

}  // namespace

bool SaidOnce::is_new(std::string message) const {
  for (const std::string& input : inputs_) {
    if (message.starts_with(input)) message.erase(0, input.size());
  }
  const std::scoped_lock lock(said_->mutex);
  return said_->messages.insert(message).second;
}

void set_verbosity(int verbosity) {
  logger().set_level(verbosity < 0    ? spdlog::level::err
                     : verbosity == 0 ? spdlog::level::info
                                      : spdlog::level::debug);
}

void log_error(const std::string& message) { log(LogLevel::error, spdlog::level::err, message); }
void log_warning(const std::string& message) { log(LogLevel::warning, spdlog::level::warn, message); }
void log_note(const std::string& message) { log(LogLevel::note, spdlog::level::info, message); }
void log_detail(const std::string& message) { log(LogLevel::detail, spdlog::level::debug, message); }

bool wants_colour(int descriptor) { return is_terminal(descriptor) && environment("NO_COLOR").empty(); }

}  // namespace rocwheel::io
