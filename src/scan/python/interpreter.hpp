#pragma once

// The Python that a command works with: it imports the wheel, and its environment has the providers.

#include "formats/archive/wheel.hpp"
#include "io/process.hpp"

namespace rocwheel::scan {

/// The minor version of Python 3 that the probe and a repair's loader module need.
inline constexpr unsigned kOldestPython = 7;

struct Interpreters {
  std::string usual;   ///< The one that was named, else the one that launched us, else the first on PATH.
  std::string suited;  ///< The first that can import the wheel. Either is "" if there is none.
};

/// `named` is what --python gave; it is refused if it does not run. Without a wheel, any interpreter suits.
Interpreters find_interpreters(const std::string& named, const std::optional<archive::Wheel>& wheel);

/// The folders that those interpreters import from, the suited one's first. `named` may be a Windows Python.
Strings list_site_folders(const std::string& named, const std::optional<archive::Wheel>& wheel);

/// Starts an interpreter with these arguments.
using RunPython = std::function<io::Outcome(Strings)>;
/// For an interpreter that only the caller can start. Refuses one that does not run.
bool suits(const std::string& named, const RunPython& run, const std::optional<archive::Wheel>& wheel);

}  // namespace rocwheel::scan
