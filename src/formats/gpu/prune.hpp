#pragma once

// The HIP runtime starts from a wrapper's pointer, hands the first 4 KiB of the bundle to comgr, and
// takes the first entry that fits the GPU by its offset and size. One release takes the last entry's
// end as the bundle's. So entries may be removed and moved as long as the table stays in the first
// 4 KiB, in ascending order, behind a valid magic.

#include <map>

#include "formats/gpu/bundles.hpp"
#include "io/scratch.hpp"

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

/// Whether an entry stays. The host's entry and entries that we cannot read always do, and with no choices
/// all do.
bool is_kept(const Entry& entry, const Choices& choices);
bool drops_any(const Listing& listing, const Choices& choices);

/// The section with only the entries that serve `choices`. Plain bundles are spliced, so dropped code is
/// not read; compressed ones are unpacked and packed again through `spool`.
Pruned prune(const io::SourcePtr& section, const Listing& listing, const Choices& choices, Packing packing,
             io::Spool& spool);

// The same in two steps, of which the first is the heavy one, for many sections at once and for a cache.

/// A section whose compressed bundles are to be pruned.
struct Repacking {
  io::SourcePtr section;
  const Listing* listing;
  Choices choices;
};

struct Repacked {
  std::vector<io::SourcePtr> bundles;  ///< One for each of the listing's; null unless it was packed again.

  /// As one run of bytes, and back.
  [[nodiscard]] io::SourcePtr save() const;
  static Repacked load(const io::SourcePtr& saved, const Listing& listing);
};

bool needs_repacking(const Listing& listing, const Choices& choices);

/// A compressed bundle that stands for `bytes` of its section. The share of those that pruning keeps is the
/// share of its plain bytes, raised to `exponent`.
struct BundleSample {
  Bundle bundle;
  double bytes, exponent;
};

/// It unpacks only the starts of a few.
std::vector<BundleSample> sample_bundles(const io::SourcePtr& section, const Listing& listing);
/// About how large the compressed bundles would be together.
std::uint64_t estimate_repacked(const std::vector<BundleSample>& samples, const Choices& choices);

/// Everything besides the section's content that decides what `repack` makes of it.
std::string describe_repacking(const Listing& listing, const Choices& choices);

/// One result for each request. Requests with the same listing share one pass over each bundle. It takes
/// about 80 MiB for each of `jobs`, and the bytes do not depend on their number.
std::vector<Repacked> repack(const std::vector<Repacking>& requests, io::Spool& spool, unsigned jobs);

/// `repacked` may be empty unless `needs_repacking`.
Pruned prune(const io::SourcePtr& section, const Listing& listing, const Choices& choices, Packing packing,
             const Repacked& repacked);

}  // namespace rocwheel::gpu
