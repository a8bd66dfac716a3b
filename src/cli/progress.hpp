#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace rocwheel::cli {

/// Draws on stderr if that is a terminal, and wipes itself when it goes.
class ProgressBar {
 public:
  ProgressBar(std::string label, bool enabled);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();
  void update(std::uint64_t done, std::uint64_t total);

 private:
  std::string label_;
  bool enabled_;
  std::chrono::steady_clock::time_point drawn_;
};

}  // namespace rocwheel::cli
