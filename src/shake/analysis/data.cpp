#include "shake/analysis/data.hpp"

#include <elf.h>

namespace rocwheel::shake {
namespace {

constexpr std::uint64_t kWord = 8;
/// A vtable's first function follows its offset to the top of the object and its type information.
constexpr std::uint64_t kAddressPoint = 2 * kWord;

/// Data with a known extent.
struct Sized {
  enum class Kind : std::uint8_t { other_symbol, vtable, word_or_record };
  io::Range range;
  Kind kind = Kind::word_or_record;
};

/// The C++ ABI's names for a vtable, for one that is used while a base is built, and for a list of those.
bool is_vtable(std::string_view name) {
  return name.starts_with("_ZTV") || name.starts_with("_ZTC") || name.starts_with("_ZTT");
}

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

/// From `start`, whose second word points at `type`: the runs of functions that each follow such a word. A
/// class with several bases has several.
io::Range measure_vtable(const Image& image, Address start, const Pointer& type) {
  const auto is_function = [&](const Pointer& pointer) {
    return pointer.symbol != 0 ? image.symbols()[pointer.symbol].type == STT_FUNC
                               : image.is_code(pointer.target.value_or(0));
  };
  for (Address end = start + kAddressPoint;;) {
    const Pointer* next = image.pointer_at(end);
    if (next != nullptr && is_function(*next)) {
      end += kWord;
      continue;
    }
    const Pointer* after = next == nullptr ? image.pointer_at(end + kWord) : nullptr;
    if (after == nullptr || after->target != type.target) return {start, end - start};
    end += kAddressPoint;
  }
}

/// The vtables that have no symbol. A row in the middle of a table can look like the start of one: a zero,
/// then type information. But nothing takes the address of the word after those.
std::vector<Sized> infer_vtables(const Image& image) {
  std::set<Address> address_points;
  for (const Pointer& pointer : image.pointers()) {
    const bool names_type = image.area_at(pointer.at) == Area::relocated_constants && pointer.symbol == 0 &&
                            starts_type_information(image, image.pointer_at(pointer.target.value_or(0)));
    const Address start = pointer.at - kWord;
    if (names_type && image.pointer_at(start) == nullptr &&
        image.peek(start, kWord) == std::string(kWord, '\0'))
      address_points.insert(start + kAddressPoint);
  }
  for (const Symbol& symbol : image.symbols()) address_points.erase(symbol.value + kAddressPoint);
  std::vector<Sized> vtables;
  for (const Address point : keep_taken(image, address_points))
    vtables.push_back({measure_vtable(image, point - kAddressPoint, *image.pointer_at(point - kWord)),
                       Sized::Kind::vtable});
  return vtables;
}

std::vector<Sized> list_sized(const Image& image, const std::set<Address>& handles,
                              std::uint64_t record_size) {
  std::vector<Sized> sized;
  for (const Address handle : handles) sized.push_back({{handle, kWord}});
  for (const Symbol& symbol : image.symbols()) {
    const Region* region =
        symbol.defined && symbol.type == STT_OBJECT ? image.region_at(symbol.value) : nullptr;
    if (region != nullptr && symbol.size != 0 && symbol.size <= region->range.end() - symbol.value)
      sized.push_back({{symbol.value, symbol.size},
                       is_vtable(symbol.name) ? Sized::Kind::vtable : Sized::Kind::other_symbol});
  }
  for (const auto& [range, area] : image.regions()) {
    const std::uint64_t step = area == Area::got ? kWord : area == Area::records ? record_size : 0;
    if (step == 0 || range.size % step != 0) continue;
    for (Address at = range.offset; at < range.end(); at += step) sized.push_back({{at, step}});
  }
  return sized;
}

}  // namespace

Data::Data(const Image& image, const std::set<Address>& handles, std::uint64_t record_size,
           bool infers_vtables) {
  std::vector<Sized> sized = list_sized(image, handles, record_size);
  if (infers_vtables) append(sized, infer_vtables(image));
  std::ranges::stable_sort(sized, {}, [](const Sized& each) { return each.range.offset; });
  // Extents that overlap contradict each other, unless they are the same.
  for (auto next = sized.begin(); next != sized.end();) {
    const io::Range first = next->range;
    Sized::Kind kind = Sized::Kind::other_symbol;
    bool agree = true;
    for (Address end = first.end(); next != sized.end() && next->range.offset < end; ++next) {
      if (next->kind != Sized::Kind::other_symbol) kind = next->kind;
      agree = agree && next->range.offset == first.offset && next->range.size == first.size;
      end = std::max(end, next->range.end());
    }
    if (agree && kind != Sized::Kind::other_symbol) objects_.push_back({first, kind == Sized::Kind::vtable});
  }
}

}  // namespace rocwheel::shake
