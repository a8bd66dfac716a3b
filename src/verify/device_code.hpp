#pragma once

// What an artifact has for one GPU: what it lacks, and what the probe is to load and call there.

#include "checks.hpp"
#include "probe/protocol.hpp"

namespace rocwheel::verify {

/// One line, with advice, for each part that has no code for this GPU: "gfx942:xnack-", say, or "sm_90".
Strings list_missing_code(const Subject& subject, const std::string& gpu);

/// One line for each own binary that has code for this GPU in some bundles, and not in others. That is a
/// fault only if the runtime minds, and then it seldom says where.
Strings list_partial_code(const Subject& subject, const gpu::Target& gpu);

/// Adds the artifact's own device code, and the libraries that it links. Copies go into `folder`.
void add_device_code(const Subject& subject, const std::string& gpu, const std::string& folder,
                     Pairs<Job>& job);

}  // namespace rocwheel::verify
