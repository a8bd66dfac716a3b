#include "shake/analysis/image.hpp"

#include <elf.h>

#include "formats/elf/relocations.hpp"

namespace rocwheel::shake {
namespace {

constexpr std::uint64_t kBlockSize = 16 * io::kKiB, kCachedBlocks = 512;

Area classify(const elf::Section& section, const Conventions& conventions) {
  const std::string& name = section.name;
  if ((section.flags & SHF_EXECINSTR) != 0) {
    if (name == ".plt" || name == ".iplt" || name.starts_with(".plt.")) return Area::plt;
    return name == ".text" || name.starts_with(".text.") ? Area::text : Area::other_code;
  }
  if (name == conventions.record_section) return Area::records;
  if (name == conventions.payload_section) return Area::payloads;
  if (section.type == SHT_INIT_ARRAY) return Area::initialisers;
  if (section.type == SHT_NOBITS) return Area::zeroed_variables;
  if ((section.flags & SHF_WRITE) == 0) return section.type == SHT_PROGBITS ? Area::constants : Area::none;
  if (name == ".got" || name == ".got.plt") return Area::got;
  if (name == ".data.rel.ro") return Area::relocated_constants;
  return name == ".data" ? Area::variables : Area::other_data;
}

void require_shakeable(const elf::File& file) {
  if (file.identity().machine != EM_X86_64 || !file.identity().is_64 || file.identity().big_endian)
    throw NotUnderstood("it is not for x86-64");
  if (file.identity().type != ET_DYN || file.is_program()) throw NotUnderstood("it is a program");
  if (file.find_section(".text") == nullptr)
    throw NotUnderstood("it has no section headers that say where its code is");
  if (file.find_tag(DT_TEXTREL) || (file.find_tag(DT_FLAGS).value_or(0) & DF_TEXTREL) != 0)
    throw NotUnderstood("the loader writes into its code");
  if (!file.filters().empty()) throw NotUnderstood("it is a filter on another library");
  if (file.overlay().size != 0) throw NotUnderstood("something is appended to it");
  constexpr std::uint64_t kAndroidRel = 0x6000000F, kAndroidRela = 0x60000011, kCompactRel = 0x40000026;
  if (file.find_tag(kAndroidRel) || file.find_tag(kAndroidRela) || file.find_tag(kCompactRel))
    throw NotUnderstood("its relocations are packed in an unknown form");
}

}  // namespace

std::optional<Address> address_of(const Symbol& symbol) {
  if (!symbol.defined || symbol.type == STT_TLS) return std::nullopt;
  return symbol.value;
}

Image::Image(const elf::File& file, const std::vector<Symbol>& symbols, const Conventions& conventions)
    : file_(file), symbols_(symbols), cache_(kCachedBlocks) {
  require_shakeable(file);
  read_regions(conventions);
  read_pointers();
}

void Image::read_regions(const Conventions& conventions) {
  for (const elf::Section& section : file_.sections()) {
    if (io::matches_any(conventions.foreign_sections, section.name))
      throw NotUnderstood("its section " + section.name + " refers to code in a way of its own");
    const bool has_bytes = section.type != SHT_NOBITS;
    if ((section.flags & SHF_ALLOC) == 0 || section.size == 0 ||
        (!has_bytes && (section.flags & SHF_TLS) != 0))
      continue;
    const Area area = classify(section, conventions);
    // AMD's kpack splitter leaves the payloads an address and no bytes.
    const bool may_lack_bytes = area == Area::zeroed_variables || area == Area::payloads;
    if (has_bytes ? file_.find_offset(section.address, section.size) != section.offset : !may_lack_bytes)
      throw NotUnderstood("its section " + section.name + " is not where its segments put it");
    regions_.push_back({{section.address, section.size}, area});
  }
  std::ranges::sort(regions_, {}, [](const Region& region) { return region.range.offset; });
  Address end = 0;
  for (const Region& region : regions_) {
    if (region.range.offset < end || region.range.end() < region.range.offset)
      throw NotUnderstood("its sections overlap");
    end = region.range.end();
  }
}

void Image::read_pointers() {
  elf::for_each_relocation(file_, [&](const elf::Relocation& entry) {
    const std::uint64_t type = entry.type.value_or(R_X86_64_RELATIVE);
    if (type == R_X86_64_NONE) return;
    if (entry.symbol != 0 && entry.symbol >= symbols_.size())
      throw NotUnderstood("a relocation names no symbol");
    const std::uint64_t addend = entry.addend_address ? entry.addend : io::load(peek(entry.address, 8), 0, 8);
    Pointer pointer{.at = entry.address, .symbol = static_cast<std::uint32_t>(entry.symbol)};
    switch (type) {
      case R_X86_64_RELATIVE:
      case R_X86_64_IRELATIVE:
        pointer.target = addend;
        pointer.calls_resolver = type == R_X86_64_IRELATIVE;
        break;
      case R_X86_64_64:
      case R_X86_64_GLOB_DAT:
      case R_X86_64_JUMP_SLOT:
        if (const auto own = entry.symbol == 0 ? std::nullopt : address_of(symbols_[entry.symbol]))
          pointer.target = *own + (type == R_X86_64_64 ? addend : 0);
        break;
      case R_X86_64_DTPMOD64:
      case R_X86_64_DTPOFF64:
      case R_X86_64_TPOFF64:
      case R_X86_64_TLSDESC:
        break;
      default:
        throw NotUnderstood(fmt::format("it has a relocation of the unknown type {}", type));
    }
    pointers_.push_back(pointer);
  });
  std::ranges::stable_sort(pointers_, {}, &Pointer::at);
}

const Region* Image::region_at(Address address) const {
  const std::optional<std::size_t> index = find_holder(regions_, address);
  return index ? &regions_[*index] : nullptr;
}

Area Image::area_at(Address address) const {
  const Region* region = region_at(address);
  return region != nullptr ? region->area : Area::none;
}

bool Image::is_code(Address address) const {
  const Area area = area_at(address);
  return area == Area::text || area == Area::other_code;
}

bool Image::may_hold_table(Address address) const {
  const Area area = area_at(address);
  const bool is_writable =
      area == Area::relocated_constants || area == Area::variables || area == Area::other_data;
  return area == Area::constants || (is_writable && pointer_at(address) == nullptr);
}

std::span<const Pointer> Image::pointers_in(io::Range range) const {
  const auto first = std::ranges::lower_bound(pointers_, range.offset, {}, &Pointer::at);
  return {first,
          std::find_if(first, pointers_.end(), [&](const Pointer& each) { return !range.holds(each.at); })};
}

const Pointer* Image::pointer_at(Address address) const {
  const std::span<const Pointer> found = pointers_in({address, 1});
  return found.empty() ? nullptr : found.data();
}

bool Image::is_own_handle(Address address) const {
  const Pointer* pointer = pointer_at(address);
  return pointer != nullptr && pointer->symbol == 0 && pointer->target == address;
}

std::string Image::peek(Address address, std::uint64_t size) const {
  const Region* region = region_at(address);
  if (region == nullptr || region->area == Area::zeroed_variables || region->area == Area::payloads)
    return "";
  size = std::min(size, region->range.end() - address);
  if (size > 2 * kBlockSize) return file_.read_at_address(address, size);
  std::string bytes;
  for (std::uint64_t offset = file_.offset_of(address, size); bytes.size() < size;) {
    const std::uint64_t start = offset / kBlockSize * kBlockSize;
    Block& block = cache_[start / kBlockSize % kCachedBlocks];
    if (block.offset != start) block = {start, file_.source()->peek(start, kBlockSize)};
    if (offset - start >= block.bytes.size()) file_.damaged("a section passes its end");
    bytes.append(block.bytes, offset - start, size - bytes.size());
    offset = start + kBlockSize;
  }
  return bytes;
}

}  // namespace rocwheel::shake
