#pragma once

// A library as it lies in memory: what each address is for, what is there, and what the loader writes there.

#include <span>

#include "formats/elf/symbols.hpp"
#include "shake/analysis/analysis.hpp"

namespace rocwheel::shake {

using Address = std::uint64_t;
using Symbol = elf::SymbolTable::Entry;

/// What a section holds.
enum class Area : std::uint8_t {
  none,  ///< The loader's own tables, or nothing.
  text,
  other_code,  ///< Such as .init, which is run from end to end.
  plt,
  constants,
  got,
  relocated_constants,
  variables,
  zeroed_variables,
  initialisers,
  records,
  payloads,
  other_data,  ///< It may be walked from end to end, as a linker set or the image of thread-local data is.
};

struct Region {
  io::Range range;
  Area area;
};

/// A word that the loader fills with the address of a symbol, of a place in this library, or of both.
struct Pointer {
  Address at = 0;
  std::optional<Address> target;  ///< For a symbol: this library's own definition.
  std::uint32_t symbol = 0;
  bool calls_resolver = false;  ///< The target is run at load time, and returns the address.
};

/// The library cannot be shaken. The message is a clause that says why.
class NotUnderstood : public InputError {
 public:
  explicit NotUnderstood(const std::string& why) : InputError(Failure::error, why) {}
};

class Image {
 public:
  /// The arguments must outlast it.
  Image(const elf::File& file, const std::vector<Symbol>& symbols, const Conventions& conventions);

  [[nodiscard]] const elf::File& file() const { return file_; }
  [[nodiscard]] const std::vector<Symbol>& symbols() const { return symbols_; }
  /// In ascending order, as the pointers are.
  [[nodiscard]] const std::vector<Region>& regions() const { return regions_; }
  [[nodiscard]] const std::vector<Pointer>& pointers() const { return pointers_; }

  [[nodiscard]] const Region* region_at(Address address) const;
  [[nodiscard]] Area area_at(Address address) const;
  [[nodiscard]] bool is_code(Address address) const;
  /// Whether it is data that could be a table of distances, which has no relocations.
  [[nodiscard]] bool may_hold_table(Address address) const;
  [[nodiscard]] std::span<const Pointer> pointers_in(io::Range range) const;
  [[nodiscard]] const Pointer* pointer_at(Address address) const;
  /// Whether `address` holds __dso_handle, the word that points at itself.
  [[nodiscard]] bool is_own_handle(Address address) const;

  /// Cut short where the region ends. Zeroed variables and payloads give nothing.
  [[nodiscard]] std::string peek(Address address, std::uint64_t size) const;

 private:
  void read_regions(const Conventions& conventions);
  void read_pointers();

  struct Block {
    std::uint64_t offset = UINT64_MAX;
    std::string bytes;
  };

  const elf::File& file_;
  const std::vector<Symbol>& symbols_;
  std::vector<Region> regions_;
  std::vector<Pointer> pointers_;
  mutable std::vector<Block> cache_;
};

/// The index of the item whose `range` holds `address`, among items that are in order and do not overlap.
template <class Item>
std::optional<std::size_t> find_holder(const std::vector<Item>& items, Address address) {
  const auto next =
      std::ranges::upper_bound(items, address, {}, [](const Item& item) { return item.range.offset; });
  if (next == items.begin() || !std::prev(next)->range.holds(address)) return std::nullopt;
  return static_cast<std::size_t>(next - items.begin()) - 1;
}

/// A signed little-endian number, as an amount to add to an address.
inline Address load_distance(std::string_view bytes, std::size_t at, std::size_t width) {
  const std::uint64_t sign = std::uint64_t{1} << (8 * width - 1);
  return (io::load(bytes, at, width) ^ sign) - sign;
}

/// Where a symbol lies, unless it is undefined or thread-local.
std::optional<Address> address_of(const Symbol& symbol);

}  // namespace rocwheel::shake
