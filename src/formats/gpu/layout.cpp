#include "formats/gpu/layout.hpp"

#include <bit>

#include "formats/gpu/prune.hpp"

namespace rocwheel::gpu {
namespace {

/// Adds an entry's code, which starts no earlier than any that was added before. Returns its new offset.
std::uint64_t add_code(Layout& layout, io::Range code) {
  if (code.size != 0 && !layout.stretches.empty() && code.offset < layout.stretches.back().from.end()) {
    Layout::Stretch& shared = layout.stretches.back();  // Two entries may name the same code.
    shared.from.size = std::max(shared.from.size, code.end() - shared.from.offset);
    layout.size = std::max(layout.size, shared.to + shared.from.size);
    return shared.to + code.offset - shared.from.offset;
  }
  // Keep the alignment that the entry had, up to a page.
  const std::uint64_t alignment = std::uint64_t{1} << std::countr_zero(code.offset | kBundleAlignment);
  const std::uint64_t offset = io::align_up(layout.size, alignment);
  if (code.size != 0) layout.stretches.push_back({code, offset});
  layout.size = offset + code.size;
  return offset;
}

}  // namespace

bool drops_from(const Bundle& bundle, const Choices& choices) {
  return !std::ranges::all_of(bundle.entries, [&](const Entry& entry) { return is_kept(entry, choices); });
}

Layout lay_out(const Bundle& bundle, const Choices& choices) {
  std::vector<Entry> kept =
      list_where(bundle.entries, [&](const Entry& entry) { return is_kept(entry, choices); });
  Layout layout{.table = std::string(kPlainMagic) + io::encode(kept.size(), 8)};
  layout.size = layout.table.size();
  std::vector<io::Range*> codes;
  for (Entry& entry : kept) {
    layout.size += 24 + entry.id.size();
    codes.push_back(&entry.range);
  }
  std::ranges::stable_sort(codes, {}, &io::Range::offset);
  for (io::Range* code : codes) code->offset = add_code(layout, *code);
  for (const Entry& entry : kept) {
    layout.table += io::encode(entry.range.offset, 8) + io::encode(entry.range.size, 8) +
                    io::encode(entry.id.size(), 8) + entry.id;
  }
  return layout;
}

}  // namespace rocwheel::gpu
