#include "formats/elf/loadable.hpp"

#include <elf.h>

#include "formats/elf/faults.hpp"
#include "formats/elf/records.hpp"

namespace rocwheel::elf {
namespace {

/// The loader reserves memory from the first segment to the last, and maps each over those before it.
bool has_ordered_segments(const File& file) {
  std::optional<std::uint64_t> base;
  std::uint64_t reached = 0;
  for (const Segment& segment : file.segments()) {
    if (segment.type != PT_LOAD) continue;
    if (!base) base = segment.address;
    if (segment.address - *base < reached) return false;
    reached = segment.address - *base + segment.memory_size;
  }
  return true;
}

bool is_read_in_memory(const Segment& segment) {
  constexpr std::array<std::uint64_t, 5> kTypes = {PT_PHDR, PT_DYNAMIC, PT_TLS, PT_GNU_EH_FRAME,
                                                   kPtGnuProperty};
  return has(kTypes, segment.type) && segment.file_size != 0;
}

bool maps_its_parts(const File& file) {
  return std::ranges::all_of(file.segments(), [&](const Segment& segment) {
    return !is_read_in_memory(segment) ||
           file.find_offset(segment.address, segment.file_size) == segment.offset;
  });
}

/// The start of a table that no change of ours touches.
std::string peek_table(const File& file, std::uint64_t tag) {
  const std::optional<std::uint64_t> address = file.find_tag(tag);
  return address ? file.peek_memory(*address, 8)->text() : "";
}

std::string find_new_fault(const File& original, const File& changed) {
  const std::vector<LoadFault> known = find_load_faults(original);
  for (const LoadFault& fault : find_load_faults(changed)) {
    if (std::ranges::count(known, fault.kind, &LoadFault::kind) == 0) return fault.detail;
  }
  if (!has_ordered_segments(changed) && has_ordered_segments(original)) return "its segments would overlap";
  if (!maps_its_parts(changed) && maps_its_parts(original)) return "a part of it would not be loaded";
  for (const std::uint64_t tag : {DT_GNU_HASH, DT_HASH, DT_VERDEF}) {
    if (peek_table(changed, tag) != peek_table(original, tag)) return "the loader would not find its symbols";
  }
  return "";
}

}  // namespace

void confirm_loadable(const File& original, const File& changed) {
  const std::string fault = find_new_fault(original, changed);
  if (fault.empty()) return;
  fail(
      "{}: it would no longer load once changed, since {}. Nothing was written; please report this with the "
      "file",
      original.source()->name(), fault);
}

}  // namespace rocwheel::elf
