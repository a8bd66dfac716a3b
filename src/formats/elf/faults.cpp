#include "formats/elf/faults.hpp"

#include <elf.h>

#include "formats/elf/records.hpp"

namespace rocwheel::elf {
namespace {

using Kind = LoadFault::Kind;

void check_segments(const File& file, std::vector<LoadFault>& faults) {
  const bool by_kernel = file.is_program();
  for (std::size_t i = 0; i < file.segments().size(); ++i) {
    const Segment& segment = file.segments()[i];
    // The kernel does not go to the file for a segment that has no bytes there.
    if (segment.type != PT_LOAD || (by_kernel && segment.file_size == 0)) continue;
    if (!is_congruent(segment)) {
      faults.push_back({Kind::misaligned_segment,
                        fmt::format("segment {} has the offset {:#x} and the address {:#x}, which disagree "
                                    "within a page",
                                    i, segment.offset, segment.address)});
    }
    if (by_kernel && segment.file_size > segment.memory_size) {
      faults.push_back(
          {Kind::oversized_segment, fmt::format("segment {} has {} bytes in the file, but only {} in memory",
                                                i, segment.file_size, segment.memory_size)});
    }
  }
}

/// The kernel does not look at these fields of a program.
void check_library_header(const File& file, std::vector<LoadFault>& faults) {
  const Identity& id = file.identity();
  const bool arm_eabi = id.machine == EM_ARM && id.os_abi == ELFOSABI_ARM_AEABI;
  if (id.os_abi != ELFOSABI_SYSV && id.os_abi != ELFOSABI_GNU && !arm_eabi) {
    faults.push_back(
        {Kind::other_system, fmt::format("its header has the OS ABI {}, which is not Linux's", id.os_abi)});
  }
  const std::string head = file.source()->read(0, header::size(id));
  if (head[EI_VERSION] != EV_CURRENT || file.load(head, 20, 4) != EV_CURRENT)
    faults.push_back({Kind::unknown_version, "its header has an ELF version other than 1"});
}

void check_version_needs(const File& file, std::vector<LoadFault>& faults) {
  if (file.version_needs().empty()) return;
  const std::uint64_t version = file.load(file.read_at_address(file.version_needs()[0].address, 2), 0, 2);
  if (version != VER_NEED_CURRENT) {
    faults.push_back(
        {Kind::unknown_version, fmt::format("its version needs are in the unknown format {}", version)});
  }
}

bool is_debug_information(const File& file) {
  const Section* code = file.find_section(".text");
  return file.dynamic().empty() && code != nullptr && code->type == SHT_NOBITS;
}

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
    if (!has(known, fault.kind, &LoadFault::kind)) return fault.detail;
  }
  if (!has_ordered_segments(changed) && has_ordered_segments(original)) return "its segments would overlap";
  if (!maps_its_parts(changed) && maps_its_parts(original)) return "a part of it would not be loaded";
  for (const std::uint64_t tag : {DT_GNU_HASH, DT_HASH, DT_VERDEF}) {
    if (peek_table(changed, tag) != peek_table(original, tag)) return "the loader would not find its symbols";
  }
  return "";
}

}  // namespace

std::vector<LoadFault> find_load_faults(const File& file) {
  std::vector<LoadFault> faults;
  if (is_debug_information(file)) return faults;
  check_segments(file, faults);
  if (!file.is_program() && !file.dynamic().empty()) check_library_header(file, faults);
  check_version_needs(file, faults);
  return faults;
}

void confirm_loadable(const File& original, const File& changed) {
  const std::string fault = find_new_fault(original, changed);
  if (fault.empty()) return;
  fail(
      "{}: it would no longer load once changed, since {}. Nothing was written; please report this with the "
      "file",
      original.source()->name(), fault);
}

}  // namespace rocwheel::elf
