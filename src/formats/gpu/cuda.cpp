#include "formats/gpu/cuda.hpp"

#include <array>
#include <set>

namespace rocwheel::gpu {
namespace {

constexpr std::uint64_t kFatMagic = 0xBA55ED50, kFatHeaderSize = 16, kFatEntrySize = 48;

CudaTarget::Scope scope_of_flags(std::uint64_t flags) {
  constexpr std::uint64_t kExact = 0x100000, kFamily = 0x200000;
  if ((flags & kExact) != 0) return CudaTarget::Scope::exact;
  return (flags & kFamily) != 0 ? CudaTarget::Scope::family : CudaTarget::Scope::any;
}

std::vector<CudaTarget> list_cuda_entries(const io::Source& section, std::uint64_t at, std::uint64_t end) {
  constexpr std::uint64_t kPtx = 1, kElf = 2;
  std::vector<CudaTarget> targets;
  while (io::fits(at, kFatEntrySize, end)) {
    const std::string entry = section.read(at, kFatEntrySize);
    const std::uint64_t kind = io::load(entry, 0, 2);
    const std::uint64_t header_size = io::load(entry, 4, 4);
    const std::uint64_t size = io::load(entry, 8, 8);
    if (header_size < kFatEntrySize || !io::fits(at + header_size, size, end)) break;
    if (kind == kPtx || kind == kElf) {
      targets.push_back({.form = kind == kPtx ? CudaTarget::Form::ptx : CudaTarget::Form::machine_code,
                         .capability = static_cast<unsigned>(io::load(entry, 28, 4)),
                         .scope = scope_of_flags(io::load(entry, 40, 8))});
    }
    at += header_size + size;
  }
  return targets;
}

}  // namespace

std::string CudaTarget::id() const {
  constexpr std::array<std::string_view, 3> suffixes = {"", "f", "a"};
  return fmt::format("{}_{}{}", form == Form::ptx ? "compute" : "sm", capability,
                     suffixes.at(static_cast<std::size_t>(scope)));
}

bool CudaTarget::serves(unsigned gpu_capability) const {
  if (scope == Scope::exact) return capability == gpu_capability;
  const bool crosses_majors = form == Form::ptx && scope == Scope::any;
  return capability <= gpu_capability && (crosses_majors || capability / 10 == gpu_capability / 10);
}

std::vector<FatBinary> list_fat_binaries(const io::Source& section) {
  std::vector<FatBinary> binaries;
  for (std::uint64_t at = 0; io::fits(at, kFatHeaderSize, section.size());) {
    const std::string header = section.read(at, kFatHeaderSize);
    if (io::load(header, 0, 8) == 0) {  // The linker's padding.
      at += 8;
      continue;
    }
    const std::uint64_t header_size = io::load(header, 6, 2);
    const std::uint64_t size = io::load(header, 8, 8);
    const bool is_whole = header_size >= kFatHeaderSize && io::fits(at + header_size, size, section.size());
    if (io::load(header, 0, 4) != kFatMagic || !is_whole) break;
    const io::Range range{at, header_size + size};
    binaries.push_back({range, list_cuda_entries(section, at + header_size, range.end())});
    at = io::align_up(range.end(), 8);
  }
  return binaries;
}

Strings cuda_target_ids(const std::vector<FatBinary>& binaries) {
  std::set<CudaTarget> all;
  for (const FatBinary& binary : binaries) all.insert(binary.targets.begin(), binary.targets.end());
  return list_of(all, &CudaTarget::id);
}

}  // namespace rocwheel::gpu
