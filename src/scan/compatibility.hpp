#pragma once

// The oldest Linux that the shipped files run on, and why.

#include "policy/platforms.hpp"
#include "scan/graph.hpp"

namespace rocwheel::scan {

struct Compatibility {
  /// The lowest true tag: plain "linux" if there is none, and the architecture alone for Windows.
  policy::PlatformTag tag;
  /// The lowest that the symbol versions alone allow.
  policy::PlatformTag versions_tag;
  std::string forced_by_file, forced_by;    ///< Such as "memcpy@GLIBC_2.14". Empty for the oldest tag.
  std::map<std::string, Strings> versions;  ///< Those needed of each system library.
  /// By library, with their first tag or 0.
  std::map<std::string, std::map<std::string, unsigned>> risky_symbols;
  Strings unportable_symbols;
  std::string isa_file;  ///< A file that needs more than the baseline CPU.
  unsigned isa_level = 0;

  /// "FILE needs SYMBOL", or "".
  [[nodiscard]] std::string reason() const;
};

Compatibility assess(const Graph& graph);
/// Of the artifact as it is, without what a repair would vendor.
Compatibility assess_own(Graph graph);

}  // namespace rocwheel::scan
