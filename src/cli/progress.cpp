#include "cli/progress.hpp"

#include <fmt/format.h>

#include <cstdio>

#include "io/log.hpp"
#include "io/text.hpp"

namespace rocwheel::cli {

ProgressBar::ProgressBar(std::string label, bool enabled)
    : label_(std::move(label)), enabled_(enabled && io::is_terminal(io::kStandardError)) {}

ProgressBar::~ProgressBar() {
  if (enabled_) fmt::print(stderr, "\r\x1b[K");
}

void ProgressBar::update(std::uint64_t done, std::uint64_t total) {
  constexpr std::uint64_t kWidth = 24;
  if (!enabled_ || total == 0 || std::chrono::steady_clock::now() - drawn_ < std::chrono::milliseconds(100))
    return;
  drawn_ = std::chrono::steady_clock::now();
  fmt::print(stderr, "\r{} [{:{}}] {:3}%  {} of {}\x1b[K", io::printable(label_.substr(0, 20)),
             std::string(done * kWidth / total, '#'), kWidth, done * 100 / total, io::format_size(done),
             io::format_size(total));
}

}  // namespace rocwheel::cli
