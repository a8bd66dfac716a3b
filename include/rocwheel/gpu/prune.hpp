#pragma once

// The HIP runtime starts from a wrapper's pointer, hands the first 4 KiB of the bundle to comgr, and
// takes the first entry that fits the GPU by its offset and size. One release takes the last entry's
// end as the bundle's. So entries may be removed and moved as long as the table stays in the first
// 4 KiB, in ascending order, behind a valid magic.

#include <cstdint>
#include <map>

#include "rocwheel/gpu/bundles.hpp"
#include "rocwheel/io/scratch.hpp"

namespace rocwheel::gpu {

enum class Packing : std::uint8_t {
  compact,   ///< Bundles move up, and whatever points at them must follow.
  in_place,  ///< Bundles keep their offsets, and the freed bytes become zeros.
};

struct Pruned {
  io::SourcePtr content;                         ///< Null if there is an obstacle.
  std::map<std::uint64_t, std::uint64_t> moved;  ///< Each bundle's old and new offset.
  std::string obstacle;
};

/// Whether an entry stays. The host's entry and entries that we cannot read always do.
bool is_kept(const Entry& entry, const Choices& choices);
bool drops_any(const Listing& listing, const Choices& choices);

/// The section with only the entries that serve `choices`. Plain bundles are spliced, so dropped code is
/// not read; compressed ones are unpacked and packed again through `spool`.
Pruned prune(const io::SourcePtr& section, const Listing& listing, const Choices& choices, Packing packing,
             io::Spool& spool);

}  // namespace rocwheel::gpu
