#include "shake/analysis/data.hpp"

#include <elf.h>

namespace rocwheel::reach {
namespace {

using Kind = Object::Kind;
using Cuts = std::map<Address, Kind>;

constexpr std::uint64_t kWord = 8;
/// A vtable's first function follows its offset to the top of the object and its type information.
constexpr std::uint64_t kAddressPoint = 2 * kWord;
/// How far before an array code is taken to point, when it folds the lowest index into the address.
constexpr std::uint64_t kLongestBias = 1024;

bool is_class_data(std::string_view name) { return name.starts_with("_ZTV") || name.starts_with("_ZTI"); }

/// Type information starts with the vtable of one of the C++ ABI's classes.
bool starts_type_information(const Image& image, const Pointer* pointer) {
  return pointer != nullptr && pointer->symbol != 0 &&
         image.area_at(pointer->at) == Area::relocated_constants &&
         image.symbols()[pointer->symbol].name.starts_with("_ZTVN10__cxxabiv1");
}

/// Keeps those of `wanted` that a pointer holds, or that any bytes of the code would take as a `lea`.
std::set<Address> keep_taken(const Image& image, const std::set<Address>& wanted) {
  constexpr std::uint64_t kLeaSize = 6;
  std::set<Address> taken;
  if (wanted.empty()) return taken;
  const auto note = [&](Address address) {
    if (address >= *wanted.begin() && wanted.contains(address)) taken.insert(address);
  };
  for (const Pointer& pointer : image.pointers()) note(pointer.target.value_or(0));
  for (const Region& region : image.regions()) {
    for (Address start = region.range.offset; region.area == Area::text && start < region.range.end();
         start += io::kMiB) {
      const std::string code = image.peek(start, io::kMiB + kLeaSize);
      for (std::size_t at = code.find('\x8D'); io::fits(at, kLeaSize, code.size());
           at = code.find('\x8D', at + 1)) {
        if ((code[at + 1] & 0xC7) == 5) note(start + at + kLeaSize + load_distance(code, at + 2, 4));
      }
    }
  }
  return taken;
}

/// A row in the middle of a table can look like the start of a vtable: a zero, then type information. But
/// nothing takes the address of the word after those.
void cut_at_classes(const Image& image, Cuts& cuts) {
  std::set<Address> address_points;
  for (const Pointer& pointer : image.pointers()) {
    if (image.area_at(pointer.at) != Area::relocated_constants) continue;
    if (starts_type_information(image, &pointer)) cuts.emplace(pointer.at, Kind::class_data);
    const Address start = pointer.at - kWord;
    if (pointer.symbol == 0 && pointer.target &&
        starts_type_information(image, image.pointer_at(*pointer.target)) &&
        image.pointer_at(start) == nullptr && image.peek(start, kWord) == std::string(kWord, '\0'))
      address_points.insert(start + kAddressPoint);
  }
  for (const Address point : keep_taken(image, address_points))
    cuts.emplace(point - kAddressPoint, Kind::class_data);
}

/// Whether class data that is known by its look runs on into something else before the next cut.
bool has_tail(const Image& image, io::Range range) {
  const std::span<const Pointer> pointers = image.pointers_in(range);
  const bool is_type = !pointers.empty() && starts_type_information(image, pointers.data());
  const auto belongs = [&](const Pointer& pointer) {
    if (pointer.symbol != 0) {
      const Symbol& symbol = image.symbols()[pointer.symbol];
      return symbol.name.starts_with("_ZTI") || (!is_type && symbol.type != STT_OBJECT);
    }
    const Address target = pointer.target.value_or(0);
    return starts_type_information(image, image.pointer_at(target)) || (!is_type && image.is_code(target));
  };
  // Type information has its own vtable and its name first, and then its bases.
  return !std::ranges::all_of(pointers.subspan(std::min<std::size_t>(is_type ? 2 : 0, pointers.size())),
                              belongs);
}

/// Nothing else cuts an object whose size is known. Symbols that overlap make one object.
void cut_around(std::vector<Object> sized, Cuts& cuts) {
  std::ranges::stable_sort(sized, {}, [](const Object& object) { return object.range.offset; });
  for (auto next = sized.begin(); next != sized.end();) {
    Object whole = *next++;
    for (; next != sized.end() && next->range.offset < whole.range.end(); ++next) {
      whole.range.size = std::max(whole.range.size, next->range.end() - whole.range.offset);
      if (next->range.size != whole.range.size) whole.kind = Kind::loose;
    }
    cuts.erase(cuts.lower_bound(whole.range.offset), cuts.lower_bound(whole.range.end()));
    cuts[whole.range.offset] = whole.kind;
    cuts.emplace(whole.range.end(), Kind::unknown);
  }
}

std::vector<Object> list_sized(const Image& image, const std::set<Address>& handles) {
  std::vector<Object> sized;
  for (const Address handle : handles) sized.push_back({{handle, kWord}, Kind::exact});
  for (const Symbol& symbol : image.symbols()) {
    const Region* region =
        symbol.defined && symbol.type == STT_OBJECT ? image.region_at(symbol.value) : nullptr;
    if (region != nullptr && symbol.size != 0 && symbol.size <= region->range.end() - symbol.value)
      sized.push_back({{symbol.value, symbol.size}, is_class_data(symbol.name) ? Kind::exact : Kind::loose});
  }
  return sized;
}

}  // namespace

Data::Data(const Image& image, const std::set<Address>& handles, std::uint64_t record_size) : image_(image) {
  Cuts cuts;
  cut_at_classes(image, cuts);
  cut_around(list_sized(image, handles), cuts);
  for (const auto& [range, area] : image.regions()) {
    const std::uint64_t step = area == Area::got ? kWord : area == Area::records ? record_size : 0;
    if (step != 0 && range.size % step == 0) {
      for (Address at = range.offset; at < range.end(); at += step)
        objects_.push_back({{at, step}, Kind::exact});
    }
    if (area != Area::relocated_constants && area != Area::variables) continue;
    for (auto cut = cuts.emplace(range.offset, Kind::unknown).first;
         cut != cuts.end() && cut->first < range.end(); ++cut) {
      const Address end =
          std::next(cut) == cuts.end() ? range.end() : std::min(range.end(), std::next(cut)->first);
      const io::Range extent{cut->first, end - cut->first};
      objects_.push_back(
          {extent, cut->second == Kind::class_data && has_tail(image, extent) ? Kind::loose : cut->second});
    }
  }
}

std::vector<std::size_t> Data::list_neighbours(Address address) const {
  std::vector<std::size_t> neighbours;
  const std::optional<std::size_t> holder = find(address);
  if (const std::optional<std::size_t> before = find(address - 1); before && before != holder) {
    if (objects_[*before].kind != Kind::exact) neighbours.push_back(*before);  // The end of an array.
  }
  const bool is_vtable =
      holder && (objects_[*holder].kind == Kind::exact || objects_[*holder].kind == Kind::class_data);
  if (is_vtable && address == objects_[*holder].range.offset + kAddressPoint) return neighbours;
  auto next = std::ranges::upper_bound(objects_, address, {},
                                       [](const Object& object) { return object.range.offset; });
  for (; next != objects_.end() && next->range.offset - address <= kLongestBias; ++next) {
    // A vtable with virtual bases starts with their offsets, some words before its cut.
    const bool may_start_here =
        next->kind == Kind::class_data && image_.pointers_in({address, next->range.offset - address}).empty();
    if (next->kind == Kind::loose || may_start_here)
      neighbours.push_back(static_cast<std::size_t>(next - objects_.begin()));
  }
  return neighbours;
}

}  // namespace rocwheel::reach
