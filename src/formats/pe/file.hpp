#pragma once

#include "io/source.hpp"
#include "io/text.hpp"

namespace rocwheel::pe {

struct Section {
  std::string name;
  std::uint64_t address = 0, memory_size = 0, offset = 0, file_size = 0, flags = 0;
};

/// The headers of a PE file.
class File {
 public:
  explicit File(io::SourcePtr source);

  [[nodiscard]] const io::SourcePtr& source() const { return source_; }
  [[nodiscard]] std::uint16_t machine() const;
  [[nodiscard]] bool is_dll() const;
  [[nodiscard]] bool is_64() const { return is_64_; }
  [[nodiscard]] bool is_signed() const;
  /// Major and minor. Microsoft's linker writes its toolset's version there, such as 14.44.
  [[nodiscard]] io::Version linker_version() const;
  [[nodiscard]] const std::vector<Section>& sections() const { return sections_; }
  /// The bytes of the file that a section's content takes, without its padding.
  [[nodiscard]] std::optional<io::Range> find_section(std::string_view name) const;
  /// Where DependentLoadFlags is in the file, if it is there and not 0.
  [[nodiscard]] std::optional<std::uint64_t> load_flags_offset() const;

  /// The little-endian number at an offset of the file.
  [[nodiscard]] std::uint64_t number_at(std::uint64_t offset, std::size_t width) const {
    return io::load(source_->read(offset, width), 0, width);
  }
  /// A field at `at` from the PE signature, and where that is in the file.
  [[nodiscard]] std::uint64_t field(std::size_t at, std::size_t width) const {
    return io::load(headers_, at, width);
  }
  [[nodiscard]] std::uint64_t field_offset(std::size_t at) const { return headers_offset_ + at; }
  /// Where a data directory's entry is, from the PE signature.
  [[nodiscard]] std::size_t directory_field(std::size_t index) const;
  /// Its address and size; empty if the file has none.
  [[nodiscard]] io::Range directory(std::size_t index) const;
  [[nodiscard]] std::uint64_t section_table_offset() const { return headers_offset_ + headers_.size(); }
  /// Where in the file `size` bytes at a relative address lie. Fails if no section holds them.
  [[nodiscard]] std::uint64_t offset_of(std::uint64_t address, std::uint64_t size) const;

  [[noreturn]] void damaged(std::string_view what) const;

 private:
  io::SourcePtr source_;
  std::uint64_t headers_offset_ = 0;
  std::string headers_;  ///< From the signature to the section table.
  bool is_64_ = true;
  std::vector<Section> sections_;
};

/// Whether the file starts as a PE image does, and not merely with "MZ".
bool is_pe(const io::Source& source);

/// One entry of the import or delay-import table.
struct Descriptor {
  std::uint64_t name_field;  ///< Where in the file its pointer to the name is.
  std::string name;
  bool delayed = false;
  std::uint64_t symbols = 0;  ///< The address of its list of names and ordinals.
};

std::vector<Descriptor> find_descriptors(const File& file);

struct Import {
  std::string library;
  bool delayed = false;
  Strings symbols;  ///< An ordinal is spelled "#12".
};

struct Linkage {
  std::vector<Import> imports;
  Strings exports;    ///< Names, and each ordinal as "#12".
  Strings forwarded;  ///< The DLLs that exports are forwarded to.
};

/// Reads the tables of imports and exports, and nothing else of any section.
Linkage read_linkage(const File& file);

}  // namespace rocwheel::pe
