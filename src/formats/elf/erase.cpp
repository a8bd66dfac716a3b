#include "formats/elf/erase.hpp"

#include <elf.h>

#include "formats/elf/records.hpp"
#include "formats/elf/symbols.hpp"
#include "io/splice.hpp"

namespace rocwheel::elf {
namespace {

constexpr char kBreakpoint = '\xCC', kReturn = '\xC3';

/// A splice would read its source once for each range.
io::SourcePtr fill_ranges(const File& file, const io::SourcePtr& base, std::vector<io::Range> ranges,
                          char byte) {
  for (io::Range& range : ranges) range.offset = file.offset_of(range.offset, range.size);
  std::ranges::sort(ranges, {}, &io::Range::offset);
  for (std::size_t i = 1; i < ranges.size(); ++i) {
    if (ranges[i].offset < ranges[i - 1].end()) file.damaged("two of its segments share their bytes");
  }
  auto fill = [base, ranges = std::move(ranges), byte](std::uint64_t offset, std::span<char> out) {
    base->read_into(offset, out);
    const std::uint64_t end = offset + out.size();
    auto next = std::ranges::upper_bound(ranges, offset, {}, &io::Range::end);
    for (; next != ranges.end() && next->offset < end; ++next) {
      const std::uint64_t from = std::max(offset, next->offset);
      std::ranges::fill(out.subspan(from - offset, std::min(end, next->end()) - from), byte);
    }
  };
  return io::from_filler(base->name(), base->size(), std::move(fill));
}

/// A removed export stays in the hash table, where every loader passes over a symbol with no section and no
/// value. Its version goes too, since a linker refuses an import whose version the file itself defines.
void undefine_symbols(const File& file, const Erasure& erasure, io::Splice& body) {
  constexpr std::uint64_t kVersionSize = 2;
  const Identity& id = file.identity();
  const std::uint64_t count = count_symbols(file), size = symbol::size(id);
  const std::uint64_t symbols_at = file.find_tag(DT_SYMTAB).value_or(0);
  std::string symbols = file.read_at_address(symbols_at, count * size);
  for (const auto* indices : {&erasure.removed_exports, &erasure.unused_imports}) {
    for (const std::uint64_t index : *indices) {
      if (index >= count) file.damaged("its symbols changed while it was being read");
      const std::string_view old = std::string_view(symbols).substr(index * size, size);
      std::string record(size, '\0');
      symbol::kName.set(id, record, symbol::kName.get(id, old));
      symbol::kInfo.set(id, record, STB_WEAK << 4U | (symbol::kInfo.get(id, old) & 0xFU));
      symbols.replace(index * size, size, record);
    }
  }
  body.patch(file.offset_of(symbols_at, symbols.size()), symbols);

  const std::optional<std::uint64_t> versions_at = file.find_tag(DT_VERSYM);
  if (!versions_at) return;
  std::string versions = file.read_at_address(*versions_at, count * kVersionSize);
  for (const std::uint64_t index : erasure.removed_exports)
    io::store(versions, index * kVersionSize, kVersionSize, VER_NDX_GLOBAL, id.big_endian);
  body.patch(file.offset_of(*versions_at, versions.size()), versions);
}

}  // namespace

io::SourcePtr erase(const File& file, const Erasure& erasure) {
  if (erasure.is_empty()) return file.source();
  io::Splice body;
  body.append(
      fill_ranges(file, fill_ranges(file, file.source(), erasure.code, kBreakpoint), erasure.data, 0));
  for (const std::uint64_t address : erasure.returns) body.patch(file.offset_of(address, 1), {kReturn});
  if (!erasure.removed_exports.empty() || !erasure.unused_imports.empty())
    undefine_symbols(file, erasure, body);
  return body.finish(file.source()->name());
}

}  // namespace rocwheel::elf
