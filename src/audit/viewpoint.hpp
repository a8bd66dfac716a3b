#pragma once

// From where an artifact is judged. The flags of a scan and of an examination must agree, and are set here.

#include "gpu/gpu_list.hpp"
#include "rocwheel/audit/findings.hpp"
#include "rocwheel/scan/scanner.hpp"

namespace rocwheel::audit {

enum class Viewpoint : std::uint8_t {
  inventory,            ///< What does it need, whether or not this machine has that?
  builder,              ///< Can it be repaired on this machine?
  user,                 ///< Does it work as it is, with what its policy leaves to this machine?
  user_of_any_host,     ///< The same, by its own files alone, so that every machine gives one answer.
  user_with_this_host,  ///< The same as `user`, and what this machine's libraries need counts too.
};

scan::Options search_as(Viewpoint viewpoint, scan::Options search);

/// Of a graph that was scanned with `search_as` the same viewpoint.
Examination examination_as(Viewpoint viewpoint, const archive::Artifact& artifact, const scan::Graph& graph,
                           const policy::Policy& policy);

/// For a finished artifact that records no policy, and so may rely on the order in which it loads its files.
policy::Policy as_inferred(policy::Policy policy);

/// As `resolve_choices`, with "auto" made into one entry for each GPU.
gpu::GpuList resolve_gpus(const gpu::GpuList& list, const scan::Graph& graph);

}  // namespace rocwheel::audit
