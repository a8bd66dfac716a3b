#pragma once

// An ELF file as the loader sees it: through its program headers. Both classes and both byte orders
// are widened to one set of structures on reading. Section headers are optional, and never trusted
// for anything that the loader decides.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "io/source.hpp"
#include "io/text.hpp"

namespace rocwheel::elf {

/// What a library must share with the file that loads it.
struct Identity {
  bool is_64 = true;
  bool big_endian = false;
  std::uint16_t machine = 0;
  std::uint8_t os_abi = 0;
  std::uint32_t flags = 0;
  std::uint16_t type = 0;
};

struct Segment {
  std::uint64_t type = 0, flags = 0, offset = 0, address = 0, physical = 0;
  std::uint64_t file_size = 0, memory_size = 0, alignment = 0;
};

struct Section {
  std::string name;
  std::uint64_t name_offset = 0, type = 0, flags = 0, address = 0, offset = 0, size = 0;
  std::uint64_t link = 0, info = 0, alignment = 0, entry_size = 0;
};

struct DynamicEntry {
  std::uint64_t tag = 0, value = 0;
};

/// One record of .gnu.version_r: the symbol versions wanted from one library.
struct VersionNeed {
  struct Version {
    std::string name;
    std::uint16_t index = 0;
    bool weak = false;
    std::uint64_t name_index = 0;  ///< In the string table.
  };
  std::string library;
  std::vector<Version> versions;
  std::uint64_t address = 0;
};

/// A library whose symbols are taken in place of this file's own: DT_FILTER, or DT_AUXILIARY if optional.
struct Filter {
  std::string library;
  bool optional = false;
};

/// What the dynamic section and its neighbours say about loading.
struct Linkage {
  std::optional<std::string> soname = {};
  Strings needed = {};
  std::optional<std::string> rpath = {};
  std::optional<std::string> runpath = {};
  std::optional<std::string> interpreter = {};
  bool executable_stack = false;

  /// The one that the loader uses; "" if there is none.
  [[nodiscard]] std::string search_path() const { return runpath.value_or(rpath.value_or("")); }
  bool operator==(const Linkage&) const = default;
};

bool has_magic(std::string_view head);
/// Reads the start of the header alone; nothing if `head` is not the start of an ELF file.
std::optional<Identity> identify(std::string_view head);

class File {
 public:
  explicit File(io::SourcePtr source);

  [[nodiscard]] const io::SourcePtr& source() const { return source_; }
  [[nodiscard]] const Identity& identity() const { return identity_; }
  [[nodiscard]] const std::vector<Segment>& segments() const { return segments_; }
  /// Empty if the table is absent or unusable. A section that claims to pass the end of the file ends there.
  [[nodiscard]] const std::vector<Section>& sections() const { return sections_; }
  /// Without the closing DT_NULL.
  [[nodiscard]] const std::vector<DynamicEntry>& dynamic() const { return dynamic_; }
  [[nodiscard]] const Linkage& linkage() const { return linkage_; }
  [[nodiscard]] const std::vector<VersionNeed>& version_needs() const { return version_needs_; }
  [[nodiscard]] const std::vector<Filter>& filters() const { return filters_; }
  [[nodiscard]] std::uint64_t segment_table_offset() const { return segment_table_; }
  [[nodiscard]] std::uint64_t section_table_offset() const { return section_table_; }

  [[nodiscard]] const Segment* find_segment(std::uint64_t type) const;
  [[nodiscard]] const Section* find_section(std::string_view name) const;
  [[nodiscard]] std::optional<std::uint64_t> find_tag(std::uint64_t tag) const;
  /// A program, position-independent or not. The loader refuses to take one as a library.
  [[nodiscard]] bool is_program() const;

  /// What was appended to the file: the bytes after all that its headers describe, unless they are padding.
  [[nodiscard]] io::Range overlay() const;

  /// The bytes at a virtual address once the file is mapped. Fails if they are not all mapped.
  [[nodiscard]] io::SourcePtr memory_at(std::uint64_t address, std::uint64_t size) const;
  /// As `memory_at`, cut short where the mapping ends.
  [[nodiscard]] io::SourcePtr peek_memory(std::uint64_t address, std::uint64_t size) const;
  [[nodiscard]] std::string read_at_address(std::uint64_t address, std::uint64_t size) const;
  /// Where in the file `size` bytes at a virtual address lie; nothing unless they lie there in one piece.
  [[nodiscard]] std::optional<std::uint64_t> find_offset(std::uint64_t address, std::uint64_t size) const;
  /// As `find_offset`, but fails.
  [[nodiscard]] std::uint64_t offset_of(std::uint64_t address, std::uint64_t size) const;

  /// The dynamic string table and all that is mapped behind it, since the loader does not look at DT_STRSZ.
  [[nodiscard]] const io::SourcePtr& strings() const;
  [[nodiscard]] std::string string_at(std::uint64_t index) const;
  /// As `string_at`, for the name of a library or a version, which cannot be long.
  [[nodiscard]] std::string name_at(std::uint64_t index) const;

  /// A number in this file's byte order.
  [[nodiscard]] std::uint64_t load(std::string_view record, std::size_t at, std::size_t width) const;
  [[nodiscard]] std::string encode(std::uint64_t value, std::size_t width) const;
  /// The size of an address: 4 or 8.
  [[nodiscard]] std::size_t word() const { return identity_.is_64 ? 8 : 4; }

  [[noreturn]] void damaged(std::string_view what) const;

 private:
  void read_segments(std::string_view header);
  void read_sections(std::string_view header);
  void read_dynamic();
  void read_linkage();
  void read_version_needs();

  io::SourcePtr source_;
  Identity identity_;
  std::uint64_t segment_table_ = 0, section_table_ = 0;
  std::vector<Segment> segments_;
  std::vector<Section> sections_;
  std::vector<DynamicEntry> dynamic_;
  Linkage linkage_;
  std::vector<Filter> filters_;
  std::vector<VersionNeed> version_needs_;
  io::SourcePtr strings_;
};

}  // namespace rocwheel::elf
