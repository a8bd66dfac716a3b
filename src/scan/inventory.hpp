#pragma once

// What the artifact itself holds. It does not depend on the policy.

#include "scan/scanner.hpp"
#include "scan/tree.hpp"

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
  bool has_python = false;  ///< Its libraries are loaded by an interpreter.
};

Inventory take_inventory(const archive::Artifact& artifact, const Options& options, Tree& tree);

struct ScanContext;

/// Finds the code objects in the data of the artifact's binaries, and notes what the policy says of those and
/// of the files of device code.
void find_loose_code(const ScanContext& context, Graph& graph);

/// The files of device code that are not the data of a library which the catalogue knows.
std::vector<const DeviceFile*> list_kernel_files(const Graph& graph);

}  // namespace rocwheel::scan
