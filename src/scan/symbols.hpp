#pragma once

// Whether what the shipped files import is there to be had.

#include "scan/graph.hpp"

namespace rocwheel::scan {

struct Unresolved {
  NodeId node;
  std::string library;  ///< The library that should have them, if the import says.
  Strings names;
  /// Those of them, mangled, that a library outside lists as weak and undefined, as shaking leaves an export.
  Strings removed = {};
};

struct SymbolReport {
  std::vector<Unresolved> symbols;   ///< Demangled.
  std::vector<Unresolved> versions;  ///< Symbol versions that a shipped library does not define.
};

/// Reports only what is certain: a symbol that could come from a library which is not here is let pass.
SymbolReport check_symbols(const Graph& graph, const policy::Policy& policy);

}  // namespace rocwheel::scan
