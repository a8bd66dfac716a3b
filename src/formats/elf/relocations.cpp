#include "formats/elf/relocations.hpp"

#include <elf.h>

#include "formats/elf/records.hpp"

namespace rocwheel::elf {

void for_each_relocation(const File& file, const std::function<void(const Relocation&)>& visit) {
  const std::size_t word = file.word();
  const auto each_record = [&](std::uint64_t address_tag, std::uint64_t size_tag, std::size_t size,
                               const std::function<void(std::uint64_t, std::string_view)>& take) {
    const auto address = file.find_tag(address_tag);
    const std::uint64_t bytes = file.find_tag(size_tag).value_or(0);
    if (!address || bytes == 0) return;
    io::for_each_record(
        *file.memory_at(*address, bytes), 0, bytes / size, size,
        [&](std::uint64_t index, std::string_view record) { take(*address + index * size, record); });
  };
  const auto each_entry = [&](std::uint64_t address_tag, std::uint64_t size_tag, bool with_addend) {
    each_record(address_tag, size_tag, word * (with_addend ? 3 : 2),
                [&](std::uint64_t at, std::string_view record) {
                  Relocation entry{.address = file.load(record, 0, word),
                                   .symbol = file.load(record, word, word) >> (word == 8 ? 32U : 8U)};
                  entry.type = file.load(record, word, word) & (word == 8 ? UINT32_MAX : UINT8_MAX);
                  if (with_addend) {
                    entry.addend = file.load(record, 2 * word, word);
                    entry.addend_address = at + 2 * word;
                  }
                  visit(entry);
                });
  };
  each_entry(DT_RELA, DT_RELASZ, true);
  each_entry(DT_REL, DT_RELSZ, false);
  each_entry(DT_JMPREL, DT_PLTRELSZ, file.find_tag(DT_PLTREL) == DT_RELA);

  // An even RELR word is an address; an odd one is a bitmap of the words that follow.
  std::uint64_t next = 0;
  each_record(kDtRelr, kDtRelrSize, word, [&](std::uint64_t, std::string_view record) {
    const std::uint64_t value = file.load(record, 0, word);
    if ((value & 1U) == 0) {
      visit({.address = value});
      next = value + word;
      return;
    }
    for (std::size_t bit = 1; bit < 8 * word; ++bit, next += word) {
      if ((value >> bit & 1U) != 0) visit({.address = next});
    }
  });
}

}  // namespace rocwheel::elf
