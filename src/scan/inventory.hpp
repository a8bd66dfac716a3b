#pragma once

// What the artifact itself holds. It does not depend on the policy.

#include "rocwheel/scan/scanner.hpp"
#include "tree.hpp"

namespace rocwheel::scan {

struct OwnBinary {
  Location location;
  std::shared_ptr<const Binary> binary;
  std::string module;
  std::optional<Location> copy_of;  ///< An identical library in the same folder, which its SONAME names.
};

struct Inventory {
  Graph graph;  ///< With everything but nodes and edges.
  std::vector<OwnBinary> binaries;
  bool has_python = false;   ///< Its libraries are loaded by an interpreter.
  std::string version = {};  ///< A wheel's.
};

Inventory take_inventory(const archive::Artifact& artifact, const Options& options, Tree& tree);

}  // namespace rocwheel::scan
