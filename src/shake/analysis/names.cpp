#include "shake/analysis/names.hpp"

#include <elf.h>

#include <ranges>

namespace rocwheel::shake {
namespace {

constexpr unsigned kFilterBits = 24;

std::uint32_t add_to_hash(std::uint32_t hash, char letter) {
  return (hash + static_cast<unsigned char>(letter)) * 0x9E3779B1U;
}

std::size_t place_in_filter(std::uint32_t hash) { return hash >> (32 - kFilterBits); }

/// Old linkers export these from every library.
bool is_linkers_own(std::string_view name) {
  return has(std::array<std::string_view, 5>{"_init", "_fini", "_end", "_edata", "__bss_start"}, name);
}

/// Visits the sections whose code flag is `code_flag`, less those that hold no strings of the file's own.
void for_each_block(const elf::File& file, const Conventions& conventions, std::uint64_t code_flag,
                    std::size_t overlap, const std::function<void(std::string_view)>& visit) {
  std::vector<io::Range> ranges;
  for (const elf::Section& section : file.sections()) {
    const bool is_wanted = (section.flags & (SHF_ALLOC | SHF_EXECINSTR)) == (SHF_ALLOC | code_flag);
    if (is_wanted && section.type == SHT_PROGBITS && section.name != conventions.payload_section &&
        !section.name.starts_with(".eh_frame"))
      ranges.push_back({section.offset, section.size});
  }
  if (file.sections().empty()) ranges.push_back({0, file.source()->size()});
  for (const io::Range range : ranges) {
    for (std::uint64_t at = range.offset; at < std::min(range.end(), file.source()->size()); at += io::kMiB)
      visit(file.source()->peek(at, std::min<std::uint64_t>(io::kMiB + overlap, range.end() - at)));
  }
}

}  // namespace

void for_each_data_block(const elf::File& file, const Conventions& conventions, std::size_t overlap,
                         const std::function<void(std::string_view)>& visit) {
  for_each_block(file, conventions, 0, overlap, visit);
}

void Names::add_definitions(std::size_t library, const std::vector<Symbol>& symbols) {
  filter_.resize(std::size_t{1} << kFilterBits);
  for (std::uint32_t index = 0; index < symbols.size(); ++index) {
    const Symbol& symbol = symbols[index];
    if (!symbol.defined || symbol.binding == STB_LOCAL || symbol.name.empty() || is_linkers_own(symbol.name))
      continue;
    Name& name = names_.try_emplace(symbol.name, Name{symbol.name}).first->second;
    if (name.definitions.empty()) in_order_.push_back(&name);
    name.definitions.push_back({library, index});
    std::uint32_t hash = 0;
    for (const char letter : symbol.name | std::views::reverse) hash = add_to_hash(hash, letter);
    filter_[place_in_filter(hash)] = true;
    longest_ = std::max(longest_, symbol.name.size());
  }
}

Name* Names::find(std::string_view text) {
  const auto found = names_.find(text);
  return found == names_.end() ? nullptr : &found->second;
}

void Names::find_in_block(std::string_view bytes, const std::function<void(Name&)>& visit) {
  std::size_t end = 0;  // Of the string that is being read backwards; 0 outside one.
  std::uint32_t hash = 0;
  for (std::size_t at = bytes.size(); at-- > 0;) {
    const char letter = bytes[at];
    if (letter <= ' ' && letter >= 0) {
      end = letter == 0 ? at : 0;
      hash = 0;
    } else if (end != 0) {
      hash = add_to_hash(hash, letter);
      if (!filter_[place_in_filter(hash)]) continue;
      if (Name* name = find(bytes.substr(at, end - at))) visit(*name);
    }
  }
}

void Names::find_in_strings(const elf::File& file, const Conventions& conventions,
                            const std::function<void(Name&)>& visit) {
  if (names_.empty()) return;
  for_each_data_block(file, conventions, longest_ + 1,
                      [&](std::string_view block) { find_in_block(block, visit); });
}

void Names::find_in_pieces(const elf::File& file, const Conventions& conventions,
                           const std::function<void(Name&)>& visit) {
  if (!pieces_) pieces_.emplace(list_of(in_order_, &Name::text));
  Pieces::Seen seen;
  const auto search = [&](std::string_view block) { pieces_->search(block, seen); };
  for (const std::uint64_t code_flag : {0, SHF_EXECINSTR})
    for_each_block(file, conventions, code_flag, Pieces::kWidest, search);
  for (Name* name : in_order_) {
    if (!name->is_imported && pieces_->spell(name->text, seen)) visit(*name);
  }
}

}  // namespace rocwheel::shake
