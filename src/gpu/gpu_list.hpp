#pragma once

// A `--gfx` list, parsed.

#include "rocwheel/gpu/target.hpp"

namespace rocwheel::gpu {

struct GpuList {
  bool is_automatic = false;  ///< It is "auto": the artifact's own code decides.
  /// "gfx90a+gfx942" is one entry with two choices. Only a split tells it from two entries.
  std::vector<Choices> entries = {};

  /// Those of all entries. None for "auto".
  [[nodiscard]] Choices choices() const;
};

GpuList parse_gpu_list(std::string_view text);

/// One entry for each choice.
GpuList list_apart(const Choices& choices);

Strings names_of(const Choices& choices);

}  // namespace rocwheel::gpu
