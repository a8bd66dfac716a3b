#pragma once

// Pruning that also empties the DWARF of each code object that stays, and leaves out whole bundles.
//
// A code object's section headers come last, so unlike plain pruning this cannot be done to a stream. The
// code that stays is unpacked into a scratch file first.

#include <set>

#include "formats/gpu/prune.hpp"

namespace rocwheel::gpu {

struct Slimming {
  io::SourcePtr section;
  const Listing* listing = nullptr;
  std::set<std::uint64_t> dead = {};  ///< The offsets of the bundles that nothing registers.
  std::vector<Choices> choices = {};  ///< An empty one keeps the code for all GPUs.
  /// If set, it gets each code object that loses its DWARF, as it was. Any thread may call it.
  std::function<void(const io::SourcePtr&)> keep_original = {};
};

/// For each request and each of its choices: the bundles that change.
std::vector<std::vector<Repacked>> slim(const std::vector<Slimming>& requests, io::Spool& spool,
                                        unsigned jobs);

/// Everything besides the section's content that decides what `slim` makes of it for one choice.
std::string describe_slimming(const Slimming& request, const Choices& choices);

/// The new section. What pointed at a dead bundle is sent to one that stays, and is never followed.
Pruned join_slimmed(const Slimming& request, const Repacked& slimmed);

}  // namespace rocwheel::gpu
