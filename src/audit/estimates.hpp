#pragma once

// How large a wheel would be once it is repaired, from samples.

#include "scan/scanner.hpp"

namespace rocwheel::audit {

/// By policy. There is no size if a library is not on this machine.
using Estimates = std::vector<std::pair<std::string, std::optional<std::uint64_t>>>;

/// For `chosen`, and for each built-in policy that allows the artifact, as pruned by `list`.
Estimates estimate_sizes(const archive::Artifact& artifact, scan::Scanner& scanner,
                         const policy::Policy& chosen, const api::Inputs& inputs, const gpu::GpuList& list);

/// Of an archive of these members if `is_packed`, and else of a folder.
std::uint64_t estimate_size(const std::vector<archive::Member>& members, bool is_packed, unsigned jobs);

/// Of the output for this graph. `changed` has the binaries that are stripped, shaken or pruned already.
std::uint64_t estimate_size(const archive::Artifact& artifact, const scan::Graph& graph,
                            const gpu::Choices& gpus, const std::map<scan::NodeId, io::SourcePtr>& changed,
                            unsigned jobs);

}  // namespace rocwheel::audit
