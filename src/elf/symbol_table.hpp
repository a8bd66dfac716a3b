#pragma once

#include <string_view>
#include <vector>

#include "rocwheel/elf/file.hpp"

namespace rocwheel::elf {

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
