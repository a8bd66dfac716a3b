#pragma once

// Turns a planned change into a splice, for either format, and back.

#include "rocwheel/bundle/manifest.hpp"
#include "rocwheel/plan/plan.hpp"

namespace rocwheel::bundle {

/// The edited file, which LIEF has read back. `record` gets what `revert` needs.
io::SourcePtr apply(const io::SourcePtr& content, const plan::Change& change, Manifest::Edit& record);
io::SourcePtr revert(const io::SourcePtr& content, const Manifest::Edit& record);

}  // namespace rocwheel::bundle
