#pragma once

#include <memory>

#include "rocwheel/io/scratch.hpp"
#include "rocwheel/rocwheel.hpp"

namespace rocwheel::pipeline {

/// The cache of one call. Where the request has none, several outputs still share one while the call lasts.
class RunCache {
 public:
  explicit RunCache(const api::RepairRequest& request) {
    const bool has_several_outputs =
        request.inputs.paths.size() > 1 || request.inputs.policy.names.size() > 1;
    if (request.dry_run) return;
    if (!request.cache_folder.empty()) {
      cache_.emplace(request.cache_folder, request.cache_size);
    } else if (has_several_outputs && !request.split) {  // A split deflates each file once anyway.
      cache_.emplace(scratch_.emplace().path(), UINT64_MAX);
    }
  }

  /// Null if there is none.
  [[nodiscard]] const archive::Cache* get() const { return cache_ ? &*cache_ : nullptr; }

  void trim() const {
    if (cache_) cache_->trim();
  }

 private:
  std::optional<io::ScratchFolder> scratch_;
  std::optional<archive::Cache> cache_;
};

}  // namespace rocwheel::pipeline
