#include "formats/elf/symbols.hpp"

#include <elf.h>

#include <bit>
#include <map>

#include "formats/elf/records.hpp"
#include "formats/elf/relocations.hpp"

namespace rocwheel::elf {
namespace {

constexpr std::uint64_t kLargestStringTable = 512 * io::kMiB;

/// The GNU hash table lists only the defined symbols, which come last. The highest bucket starts the
/// last chain, and a chain's last word has its low bit set. 0 if no symbol is defined.
std::uint64_t count_from_gnu_hash(const File& file, std::uint64_t address) {
  const std::string header = file.read_at_address(address, 16);
  const std::uint64_t buckets = file.load(header, 0, 4);
  const std::uint64_t first_hashed = file.load(header, 4, 4);
  const std::uint64_t buckets_at = address + 16 + file.load(header, 8, 4) * file.word();
  std::uint64_t last = 0;
  io::for_each_record(
      *file.memory_at(buckets_at, buckets * 4), 0, buckets, 4,
      [&](std::uint64_t, std::string_view word) { last = std::max(last, file.load(word, 0, 4)); });
  if (last == 0 || last < first_hashed) return 0;
  const io::SourcePtr chain =
      file.peek_memory(buckets_at + (buckets + last - first_hashed) * 4, file.source()->size());
  for (std::uint64_t start = 0; start < chain->size(); start += kSmallestPage) {
    const std::string words = chain->peek(start, kSmallestPage);
    for (std::size_t at = 0; at + 4 <= words.size(); at += 4, ++last) {
      if ((file.load(words, at, 4) & 1U) != 0) return last + 1;
    }
  }
  file.damaged("the last chain of its hash table has no end");
}

std::uint64_t claimed_symbols(const File& file) {
  if (!file.find_tag(DT_SYMTAB)) return 0;
  if (const auto address = file.find_tag(DT_GNU_HASH)) {
    if (const std::uint64_t count = count_from_gnu_hash(file, *address); count != 0) return count;
  }
  if (const auto address = file.find_tag(DT_HASH)) {
    const std::size_t width = file.identity().machine == EM_S390 ? file.word() : 4;
    return file.load(file.read_at_address(*address, 2 * width), width, width);
  }
  std::uint64_t count = 0;  // Nothing is exported, so every symbol that matters is named by a relocation.
  for_each_relocation(file, [&](const Relocation& entry) { count = std::max(count, entry.symbol + 1); });
  return count;
}

/// The string indices of the versions that the file defines.
std::vector<std::uint64_t> list_version_definitions(const File& file) {
  constexpr std::size_t kMostDefinitions = 32768;
  std::vector<std::uint64_t> names;
  for (std::uint64_t address = file.find_tag(DT_VERDEF).value_or(0); address != 0;) {
    if (names.size() == kMostDefinitions) file.damaged("its version definitions have no end");
    const std::string record = file.read_at_address(address, sizeof(Elf64_Verdef));
    names.push_back(file.load(file.read_at_address(address + file.load(record, 12, 4), 4), 0, 4));
    const std::uint64_t next = file.load(record, 16, 4);
    address = next == 0 ? 0 : address + next;
  }
  return names;
}

}  // namespace

std::uint64_t count_symbols(const File& file) {
  const std::uint64_t count = claimed_symbols(file);
  if (count > file.source()->size() / symbol::size(file.identity()))
    file.damaged(fmt::format("it claims {} symbols, more than it can hold", count));
  return count;
}

void for_each_symbol_record(const File& file, std::uint64_t count,
                            const std::function<void(std::uint64_t, std::string_view)>& visit) {
  const std::size_t size = symbol::size(file.identity());
  io::for_each_record(*file.memory_at(file.find_tag(DT_SYMTAB).value_or(0), count * size), 0, count, size,
                      visit);
}

std::uint64_t measure_strings(const File& file) {
  std::uint64_t last = 0;
  for_each_symbol_record(file, count_symbols(file), [&](std::uint64_t, std::string_view record) {
    last = std::max(last, symbol::kName.get(file.identity(), record));
  });
  for (const std::uint64_t name : list_version_definitions(file)) last = std::max(last, name);
  for (const VersionNeed& need : file.version_needs()) {
    for (const auto& version : need.versions) last = std::max(last, version.name_index);
  }
  const std::uint64_t stated = std::min(file.find_tag(DT_STRSZ).value_or(0), file.strings()->size());
  return std::max(stated, last + file.string_at(last).size() + 1);
}

SymbolTable::SymbolTable(const File& file) {
  const std::uint64_t count = count_symbols(file);
  if (count == 0) return;
  const Identity& id = file.identity();
  const std::uint64_t strings_size = measure_strings(file);
  if (strings_size > kLargestStringTable) file.damaged("its string table is too large");
  strings_ = std::make_unique<std::string>(file.strings()->read(0, strings_size));

  // Linkers let names share their ends, but not so that they add up to far more than the table.
  std::uint64_t budget = 16 * (strings_size + io::kMiB);
  for_each_symbol_record(file, count, [&](std::uint64_t, std::string_view record) {
    const auto info = static_cast<unsigned>(symbol::kInfo.get(id, record));
    const std::uint64_t start = symbol::kName.get(id, record);
    const std::string_view name = start == 0 ? "" : strings_->c_str() + start;
    if (name.size() > budget) file.damaged("the names of its symbols have no end");
    budget -= name.size();
    entries_.push_back({.name = name,
                        .value = symbol::kValue.get(id, record),
                        .size = symbol::kSize.get(id, record),
                        .type = info & 0xFU,
                        .binding = info >> 4U,
                        .defined = symbol::kSection.get(id, record) != SHN_UNDEF});
  });
}

void for_each_symbol(const File& file, const std::function<void(const Symbol&)>& visit) {
  const SymbolTable table(file);
  const std::uint64_t count = table.entries().size();
  if (count == 0) return;
  const auto versions_at = file.find_tag(DT_VERSYM);
  const std::string versions = versions_at ? file.read_at_address(*versions_at, count * 2) : "";
  std::map<std::uint64_t, std::pair<std::string_view, std::string_view>> wanted;
  for (const VersionNeed& need : file.version_needs()) {
    for (const auto& version : need.versions) wanted[version.index] = {need.library, version.name};
  }

  for (std::uint64_t index = 0; index < count; ++index) {
    const SymbolTable::Entry& record = table.entries()[index];
    if (record.binding == STB_LOCAL || record.name.empty()) continue;
    Symbol entry{.name = record.name, .defined = record.defined, .weak = record.binding == STB_WEAK};
    if (!entry.defined && !versions.empty()) {
      const auto found = wanted.find(file.load(versions, index * 2, 2) & 0x7FFFU);
      if (found != wanted.end()) std::tie(entry.library, entry.version) = found->second;
    }
    visit(entry);
  }
}

Strings defined_versions(const File& file) {
  return list_of(list_version_definitions(file), [&](std::uint64_t index) { return file.name_at(index); });
}

unsigned required_isa_level(const File& file) {
  constexpr std::uint64_t kPropertyNote = 5;
  constexpr std::uint64_t kIsaNeeded = 0xc0008002;
  if (file.identity().machine != EM_X86_64) return 0;
  for (const Segment& segment : file.segments()) {
    if (segment.type != PT_NOTE && segment.type != kPtGnuProperty) continue;
    const std::string notes = file.source()->peek(segment.offset, std::min(segment.file_size, 64 * io::kKiB));
    const std::uint64_t alignment = segment.alignment == 8 ? 8 : 4;
    for (std::uint64_t at = 0; io::fits(at, 16, notes.size());) {
      const std::uint64_t start = io::align_up(at + 12 + file.load(notes, at, 4), alignment);
      const std::uint64_t end = std::min<std::uint64_t>(start + file.load(notes, at + 4, 4), notes.size());
      const bool properties =
          file.load(notes, at + 8, 4) == kPropertyNote && notes.compare(at + 12, 3, "GNU") == 0;
      for (std::uint64_t item = start; properties && io::fits(item, 12, end);
           item += 8 + io::align_up(file.load(notes, item + 4, 4), file.word())) {
        if (file.load(notes, item, 4) != kIsaNeeded) continue;
        const auto level = static_cast<unsigned>(std::bit_width(file.load(notes, item + 8, 4) & 0xFU));
        return level > 1 ? level : 0;
      }
      at = io::align_up(std::max(start, end), alignment);
    }
  }
  return 0;
}

}  // namespace rocwheel::elf
