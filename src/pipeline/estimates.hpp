#pragma once

// How large a wheel would be once it is repaired, from samples.

#include "gpu/gpu_list.hpp"
#include "request.hpp"

namespace rocwheel::pipeline {

/// By policy. There is no size if a library is not on this machine.
using Estimates = std::vector<std::pair<std::string, std::optional<std::uint64_t>>>;

/// Whether every library that a repair would vendor was found.
bool has_all_to_vendor(const scan::Graph& graph);

/// For `chosen`, and for each built-in policy that allows the artifact, as pruned by `list`.
Estimates estimate_sizes(const archive::Artifact& artifact, scan::Scanner& scanner,
                         const policy::Policy& chosen, const api::Inputs& inputs, const gpu::GpuList& list);

/// Of an archive of these members if `is_packed`, and else of a folder.
std::uint64_t estimate_size(const std::vector<archive::Member>& members, bool is_packed, unsigned jobs);

}  // namespace rocwheel::pipeline
