#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "formats/elf/file.hpp"

namespace rocwheel::elf {

/// The views last as long as the call that passes the symbol.
struct Symbol {
  std::string_view name;
  bool defined = false;
  bool weak = false;
  std::string_view library;  ///< For an undefined symbol with a version: the library that must define it.
  std::string_view version;
};

/// The size of the dynamic symbol table, which ELF records only indirectly.
std::uint64_t count_symbols(const File& file);

/// Visits the index and the bytes of each of the first `count` dynamic symbols.
void for_each_symbol_record(const File& file, std::uint64_t count,
                            const std::function<void(std::uint64_t, std::string_view)>& visit);

/// The size of the dynamic string table: DT_STRSZ, or more if a symbol or a version has its name further on.
std::uint64_t measure_strings(const File& file);

/// Visits the global and weak dynamic symbols.
void for_each_symbol(const File& file, const std::function<void(const Symbol&)>& visit);

/// The symbol versions that this library defines.
Strings defined_versions(const File& file);

/// The x86-64 level (2, 3 or 4) that the file's property note demands; 0 for the baseline.
unsigned required_isa_level(const File& file);

/// The dynamic symbols with all their fields, in the order by which relocations name them.
class SymbolTable {
 public:
  struct Entry {
    std::string_view name;  ///< It lasts as long as the table.
    std::uint64_t value = 0, size = 0;
    unsigned type = 0, binding = 0;
    bool defined = false;
  };

  explicit SymbolTable(const File& file);

  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }

 private:
  std::unique_ptr<const std::string> strings_;
  std::vector<Entry> entries_;
};

}  // namespace rocwheel::elf
