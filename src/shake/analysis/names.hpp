#pragma once

// The dynamic symbols of all the files, by name. Which definition the loader picks depends on the order of
// loading, so a live name makes all of them live.

#include <unordered_map>

#include "shake/analysis/pieces.hpp"
#include "shake/analysis/trail.hpp"

namespace rocwheel::shake {

struct Name {
  struct Definition {
    std::size_t library;
    std::uint32_t symbol;
  };
  std::string_view text;
  std::vector<Definition> definitions = {};
  std::optional<Step> live = {};
  bool is_imported = false;  ///< Something live that has no definition of its own wants it.
};

/// Visits the parts of a file that may hold its strings, in blocks that share `overlap` bytes.
void for_each_data_block(const elf::File& file, const Conventions& conventions, std::size_t overlap,
                         const std::function<void(std::string_view)>& visit);

class Names {
 public:
  /// The symbols must outlast the table.
  void add_definitions(std::size_t library, const std::vector<Symbol>& symbols);
  /// Null if nothing defines it.
  Name* find(std::string_view text);
  /// Visits the names that the file's data holds as strings. A linker lets a string be the end of another.
  void find_in_strings(const elf::File& file, const Conventions& conventions,
                       const std::function<void(Name&)>& visit);
  /// Visits the names of which the file's code and data hold all the pieces. That also finds Rust's strings,
  /// which end with no NUL. No definition may be added afterwards.
  void find_in_pieces(const elf::File& file, const Conventions& conventions,
                      const std::function<void(Name&)>& visit);

 private:
  void find_in_block(std::string_view bytes, const std::function<void(Name&)>& visit);

  std::unordered_map<std::string_view, Name> names_;
  std::vector<bool> filter_;  ///< By a hash that is taken from a name's end to its start.
  std::vector<Name*> in_order_;
  std::optional<Pieces> pieces_;
  std::size_t longest_ = 0;
};

}  // namespace rocwheel::shake
