#include "architecture.hpp"

#include <elf.h>

#include <map>

#include "io/system.hpp"

namespace rocwheel::scan {

std::string architecture_of(const elf::Identity& id) {
  constexpr std::uint16_t kLoongArch = 258;
  const bool little = !id.big_endian;
  if (id.machine == EM_X86_64 && id.is_64) return "x86_64";
  if (id.machine == EM_386) return "i686";
  if (id.machine == EM_AARCH64 && id.is_64 && little) return "aarch64";
  if (id.machine == EM_ARM && little && (id.flags & EF_ARM_ABI_FLOAT_HARD) != 0) return "armv7l";
  if (id.machine == EM_PPC64) return little ? "ppc64le" : "ppc64";
  if (id.machine == EM_S390 && id.is_64) return "s390x";
  if (id.machine == EM_RISCV && id.is_64) return "riscv64";
  if (id.machine == kLoongArch && id.is_64) return "loongarch64";
  return fmt::format("elf{}{}-{}", id.is_64 ? 64 : 32, little ? "" : "be", id.machine);
}

std::string architecture_of_pe(std::uint16_t machine) {
  const std::map<std::uint16_t, std::string> machines = {
      {0x8664, "win_amd64"}, {0x14C, "win32"}, {0xAA64, "win_arm64"}};
  return machines.contains(machine) ? machines.at(machine) : fmt::format("pe-{:x}", machine);
}

std::string architecture_by_header(const io::Source& file) {
  constexpr std::size_t kPeOffsetField = 60;
  const std::string head = file.peek(0, 2 * io::kKiB);
  if (const auto id = elf::identify(head))
    return id->type == ET_DYN || id->type == ET_EXEC ? architecture_of(*id) : "";
  if (!head.starts_with("MZ") || head.size() < kPeOffsetField + 4) return "";
  const std::uint64_t signature = io::load(head, kPeOffsetField, 4);
  if (!io::fits(signature, 6, head.size()) || head.substr(signature, 2) != "PE") return "";
  return architecture_of_pe(static_cast<std::uint16_t>(io::load(head, signature + 4, 2)));
}

bool needs_linux_host(const archive::Artifact& artifact) {
  if (!io::host_is_windows()) return false;
  if (artifact.wheel && !has(artifact.wheel->name.platforms, "any"))
    return io::contains(artifact.wheel->name.platforms[0], "linux");
  std::size_t for_linux = 0, for_windows = 0;
  for (const archive::Member& member : artifact.members) {
    const std::string architecture = architecture_by_header(*member.content);
    // A code object is an ELF file too, for a machine that has no tag.
    if (!architecture.empty() && !architecture.starts_with("elf"))
      ++(member.content->peek(0, 2) == "MZ" ? for_windows : for_linux);
  }
  return for_linux > for_windows;
}

}  // namespace rocwheel::scan
