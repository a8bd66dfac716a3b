#pragma once

// Device code that the artifact loads by itself. Nothing in a file says when, or whether it can do without.
// Where it is all the code that there is, a GPU must be among those that it has. Beside registered kernels,
// it is assumed to be a faster path for some GPUs, and a finding says so. A policy can state either.

#include "rocwheel/audit/targets.hpp"

namespace rocwheel::audit {

/// Whether its name says that it is one of several binaries, each for a GPU.
bool is_one_per_gpu(const scan::Node& node);

/// The code objects in a binary's data.
Coverage cover_embedded_code(const scan::Node& node);

/// The files of device code, and the binaries that are one for each GPU.
std::vector<Coverage> cover_kernel_files(const scan::Graph& graph);

/// The code that nothing is known of, by name. Files that differ only in the GPU that they name count as one.
std::map<std::string, gpu::Targets> list_assumed_optional(const scan::Graph& graph);

}  // namespace rocwheel::audit
