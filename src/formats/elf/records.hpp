#pragma once

// Where each field lies in the 32-bit and 64-bit forms of a record. One table serves reading and writing.

#include <elf.h>

#include <array>
#include <string>

#include "formats/elf/file.hpp"
#include "io/splice.hpp"

namespace rocwheel::elf {

struct Place {
  std::size_t at32, width32, at64, width64;
  [[nodiscard]] std::size_t at(const Identity& id) const { return id.is_64 ? at64 : at32; }
  [[nodiscard]] std::size_t width(const Identity& id) const { return id.is_64 ? width64 : width32; }

  [[nodiscard]] std::uint64_t get(const Identity& id, std::string_view record) const {
    return io::load(record, at(id), width(id), id.big_endian);
  }
  void set(const Identity& id, std::string& record, std::uint64_t value) const {
    io::store(record, at(id), width(id), value, id.big_endian);
  }
  /// For a field of the header, with which `file` starts.
  void patch(const Identity& id, io::Splice& file, std::uint64_t value) const {
    file.patch(at(id), io::encode(value, width(id), id.big_endian));
  }
};

namespace header {
inline constexpr Place kSegmentTable{28, 4, 32, 8}, kSectionTable{32, 4, 40, 8}, kFlags{36, 4, 48, 4},
    kHeaderSize{40, 2, 52, 2}, kSegmentSize{42, 2, 54, 2}, kSegmentCount{44, 2, 56, 2},
    kSectionSize{46, 2, 58, 2}, kSectionCount{48, 2, 60, 2}, kSectionNames{50, 2, 62, 2};
inline std::size_t size(const Identity& id) { return id.is_64 ? 64 : 52; }
}  // namespace header

namespace symbol {
inline constexpr Place kName{0, 4, 0, 4}, kValue{4, 4, 8, 8}, kSize{8, 4, 16, 8}, kInfo{12, 1, 4, 1},
    kSection{14, 2, 6, 2};
inline std::size_t size(const Identity& id) { return id.is_64 ? 24 : 16; }
}  // namespace symbol

template <class Record, std::size_t Count>
struct Form {
  std::size_t size32, size64;
  std::array<std::pair<std::uint64_t Record::*, Place>, Count> fields;

  [[nodiscard]] std::size_t size(const Identity& id) const { return id.is_64 ? size64 : size32; }

  [[nodiscard]] Record decode(const Identity& id, std::string_view bytes) const {
    Record record;
    for (const auto& [member, place] : fields) record.*member = place.get(id, bytes);
    return record;
  }

  [[nodiscard]] std::string encode(const Identity& id, const Record& record) const {
    std::string bytes(size(id), '\0');
    for (const auto& [member, place] : fields) place.set(id, bytes, record.*member);
    return bytes;
  }

  [[nodiscard]] std::string encode(const Identity& id, const std::vector<Record>& records) const {
    std::string bytes;
    for (const Record& record : records) bytes += encode(id, record);
    return bytes;
  }
};

inline constexpr Form<Segment, 8> kSegmentForm{32,
                                               56,
                                               {{{&Segment::type, {0, 4, 0, 4}},
                                                 {&Segment::flags, {24, 4, 4, 4}},
                                                 {&Segment::offset, {4, 4, 8, 8}},
                                                 {&Segment::address, {8, 4, 16, 8}},
                                                 {&Segment::physical, {12, 4, 24, 8}},
                                                 {&Segment::file_size, {16, 4, 32, 8}},
                                                 {&Segment::memory_size, {20, 4, 40, 8}},
                                                 {&Segment::alignment, {28, 4, 48, 8}}}}};

inline constexpr Form<Section, 10> kSectionForm{40,
                                                64,
                                                {{{&Section::name_offset, {0, 4, 0, 4}},
                                                  {&Section::type, {4, 4, 4, 4}},
                                                  {&Section::flags, {8, 4, 8, 8}},
                                                  {&Section::address, {12, 4, 16, 8}},
                                                  {&Section::offset, {16, 4, 24, 8}},
                                                  {&Section::size, {20, 4, 32, 8}},
                                                  {&Section::link, {24, 4, 40, 4}},
                                                  {&Section::info, {28, 4, 44, 4}},
                                                  {&Section::alignment, {32, 4, 48, 8}},
                                                  {&Section::entry_size, {36, 4, 56, 8}}}}};

inline constexpr Form<DynamicEntry, 2> kDynamicForm{
    8, 16, {{{&DynamicEntry::tag, {0, 4, 0, 8}}, {&DynamicEntry::value, {4, 4, 8, 8}}}}};

inline bool is_filter(const DynamicEntry& entry) {
  return entry.tag == DT_FILTER || entry.tag == DT_AUXILIARY;
}

inline constexpr std::uint64_t kSmallestPage = 4096;
/// Far above any address space, and far enough below the top for sums not to overflow.
inline constexpr std::uint64_t kLargestImage = std::uint64_t{1} << 62U;

/// mmap can only put a page of the file on a page of memory.
inline bool is_congruent(const Segment& segment) {
  return (segment.address - segment.offset) % kSmallestPage == 0;
}

// Newer than the oldest <elf.h> that we build with.
inline constexpr std::uint64_t kDtRelrSize = 35, kDtRelr = 36, kPtGnuProperty = 0x6474e553;
inline constexpr std::uint16_t kLoongArch = 258;

}  // namespace rocwheel::elf
