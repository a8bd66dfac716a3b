#pragma once

#include "commands.hpp"

namespace rocwheel::cli {

/// How `repair` and `verify` check an artifact. Each declares --verify itself, for `level`.
struct CheckFlags {
  std::string level = "auto";
  bool require_gpu = false;
  verify::Options options;

  void declare(Command& command);
  /// Those that say how code is run, which `trace` has too.
  void declare_running(Command& command);
  [[nodiscard]] verify::Options read() const;
};

}  // namespace rocwheel::cli
