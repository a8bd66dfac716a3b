#include "formats/gpu/prune.hpp"

#include "formats/gpu/layout.hpp"
#include "io/splice.hpp"

namespace rocwheel::gpu {
namespace {

io::SourcePtr prune_plain(const io::SourcePtr& plain, const Layout& layout) {
  io::Splice result;
  result.append(layout.table);
  for (const Layout::Stretch& stretch : layout.stretches) {
    result.pad_to(stretch.to);
    result.append(plain, stretch.from);
  }
  result.pad_to(layout.size);
  return result.finish(plain->name());
}

}  // namespace

bool is_kept(const Entry& entry, const Choices& choices) {
  return choices.empty() || !entry.target || wanted(*entry.target, choices);
}

bool drops_any(const Listing& listing, const Choices& choices) {
  return std::ranges::any_of(listing.bundles,
                             [&](const Bundle& bundle) { return drops_from(bundle, choices); });
}

Pruned prune(const io::SourcePtr& section, const Listing& listing, const Choices& choices, Packing packing,
             io::Spool& spool) {
  const bool repacks = needs_repacking(listing, choices);
  return prune(section, listing, choices, packing,
               repacks ? repack({{section, &listing, choices}}, spool, 1)[0] : Repacked{});
}

Pruned prune(const io::SourcePtr& section, const Listing& listing, const Choices& choices, Packing packing,
             const Repacked& repacked) {
  if (!listing.obstacle.empty()) return {nullptr, {}, listing.obstacle};
  Pruned pruned;
  io::Splice content;
  for (std::size_t index = 0; index < listing.bundles.size(); ++index) {
    const Bundle& bundle = listing.bundles[index];
    io::SourcePtr kept = io::slice(section, bundle.range);
    if (drops_from(bundle, choices))
      kept = bundle.compression_version == 0 ? prune_plain(kept, lay_out(bundle, choices))
                                             : repacked.bundles.at(index);
    const std::uint64_t packed =
        std::min(io::align_up(content.size(), kBundleAlignment), bundle.range.offset);
    if (content.size() > bundle.range.offset) break;
    content.pad_to(packing == Packing::compact ? packed : bundle.range.offset);
    pruned.moved[bundle.range.offset] = content.size();
    content.append(kept);
  }
  if (pruned.moved.size() != listing.bundles.size() || content.size() > section->size()) {
    return {nullptr, {}, "a bundle would grow when it is packed again"};
  }
  if (packing == Packing::in_place) content.pad_to(section->size());
  pruned.content = content.finish(section->name());
  return pruned;
}

}  // namespace rocwheel::gpu
