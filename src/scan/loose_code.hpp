#pragma once

// The artifact's own device code that no binary registers with the runtime.

#include "finder.hpp"

namespace rocwheel::scan {

/// Finds the code objects in the data of the artifact's binaries, and notes what the policy says of those and
/// of the files of device code.
void find_loose_code(const ScanContext& context, Graph& graph);

/// The files of device code that are not the data of a library which the catalogue knows.
std::vector<const DeviceFile*> list_kernel_files(const Graph& graph);

}  // namespace rocwheel::scan
