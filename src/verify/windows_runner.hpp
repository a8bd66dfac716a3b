#pragma once

// What runs a Windows program: Windows itself, or Wine.

#include <memory>

#include "rocwheel/io/process.hpp"

namespace rocwheel::verify {

class WindowsRunner {
 public:
  WindowsRunner() = default;
  WindowsRunner(const WindowsRunner&) = delete;
  WindowsRunner& operator=(const WindowsRunner&) = delete;
  virtual ~WindowsRunner() = default;

  /// The program's PATH has `folders`, in its spelling, and Windows' own.
  [[nodiscard]] virtual io::Outcome run(io::Command command, const Strings& folders) const = 0;
  /// An absolute path of the host's, as the program spells it.
  [[nodiscard]] virtual std::string spell(const std::string& path) const = 0;
  /// " under Wine", or "".
  [[nodiscard]] virtual std::string_view where() const = 0;
};

/// Null if this is Linux, and Wine is not installed.
std::unique_ptr<WindowsRunner> find_windows_runner();

}  // namespace rocwheel::verify
