// What is at an address once the kernel or ld.so has mapped the file.
//
// Both map the loadable segments in the order of the table, in whole pages, each over what is there
// already. So a table may start in one segment and end in the next, or lie in the slack of a page, as in
// the output of old releases of patchelf. Addresses wrap, since a library may be placed anywhere.

#include <elf.h>

#include <ranges>

#include "formats/elf/records.hpp"
#include "io/splice.hpp"

namespace rocwheel::elf {
namespace {

/// Bytes that follow each other both in memory and in the file, or that are all zero.
struct Run {
  std::optional<std::uint64_t> offset;
  std::uint64_t size = 0;
};

/// A segment, widened to whole pages.
struct Mapping {
  std::uint64_t address = 0, size = 0;
  io::Range from_file;  ///< Zeros follow it.
};

Mapping map_segment(const Segment& segment, std::uint64_t file_size) {
  // One that no loader can map is taken as it is written; see find_load_faults.
  const std::uint64_t page = is_congruent(segment) ? kSmallestPage : 1;
  const std::uint64_t slack = segment.address % page;
  const std::uint64_t size = io::align_up(slack + std::max(segment.memory_size, segment.file_size), page);
  const std::uint64_t start = std::min(segment.offset - slack, file_size);
  const std::uint64_t filled = segment.memory_size > segment.file_size ? slack + segment.file_size : size;
  return {segment.address - slack, size, {start, std::min(filled, file_size - start)}};
}

/// The longest run that starts at `address`; none if nothing is mapped there.
std::optional<Run> run_at(const File& file, std::uint64_t address) {
  std::uint64_t uncovered = UINT64_MAX;  // How far it is to a later segment.
  for (const Segment& segment : file.segments() | std::views::reverse) {
    if (segment.type != PT_LOAD || (segment.memory_size == 0 && segment.file_size == 0)) continue;
    const Mapping mapping = map_segment(segment, file.source()->size());
    const std::uint64_t into = address - mapping.address;
    if (into < mapping.from_file.size)
      return Run{mapping.from_file.offset + into, std::min(uncovered, mapping.from_file.size - into)};
    if (into < mapping.size) return Run{std::nullopt, std::min(uncovered, mapping.size - into)};
    uncovered = std::min(uncovered, mapping.address - address);
  }
  return std::nullopt;
}

[[noreturn]] void unmapped(const File& file, std::uint64_t address, std::uint64_t size) {
  file.damaged(fmt::format("no segment holds the {} bytes at address {:#x}", size, address));
}

}  // namespace

io::SourcePtr File::peek_memory(std::uint64_t address, std::uint64_t size) const {
  // .bss may be of any size, and no table is larger than the file.
  size = std::min(size, source_->size());
  io::Splice memory;
  while (memory.size() < size) {
    const std::optional<Run> run = run_at(*this, address + memory.size());
    if (!run) break;
    const std::uint64_t length = std::min(run->size, size - memory.size());
    if (run->offset) {
      memory.append(source_, {*run->offset, length});
    } else {
      memory.append_zeros(length);
    }
  }
  return memory.finish(source_->name());
}

io::SourcePtr File::memory_at(std::uint64_t address, std::uint64_t size) const {
  io::SourcePtr memory = peek_memory(address, size);
  if (memory->size() != size) unmapped(*this, address, size);
  return memory;
}

std::string File::read_at_address(std::uint64_t address, std::uint64_t size) const {
  return memory_at(address, size)->read(0, size);
}

std::optional<std::uint64_t> File::find_offset(std::uint64_t address, std::uint64_t size) const {
  const std::optional<Run> first = run_at(*this, address);
  if (!first || !first->offset) return std::nullopt;
  for (std::uint64_t covered = first->size; covered < size;) {
    const std::optional<Run> next = run_at(*this, address + covered);
    if (!next || next->offset != *first->offset + covered) return std::nullopt;
    covered += next->size;
  }
  return first->offset;
}

std::uint64_t File::offset_of(std::uint64_t address, std::uint64_t size) const {
  const std::optional<std::uint64_t> offset = find_offset(address, size);
  if (!offset) unmapped(*this, address, size);
  return *offset;
}

}  // namespace rocwheel::elf
