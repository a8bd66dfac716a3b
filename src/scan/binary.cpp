#include "scan/binary.hpp"

#include <elf.h>

#include <array>
#include <set>

#include "formats/elf/faults.hpp"
#include "formats/gpu/kpack.hpp"
#include "formats/gpu/loose_code.hpp"
#include "formats/pe/file.hpp"
#include "io/path.hpp"
#include "io/system.hpp"
#include "policy/catalogue.hpp"
#include "policy/platforms.hpp"

namespace rocwheel::scan {
namespace {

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

std::string libc_of(const elf::Linkage& linkage) {
  Strings names = list_of(linkage.needed, io::file_name);
  names.push_back(io::file_name(linkage.interpreter.value_or("")));
  for (const std::string& name : names) {
    if (name == "libc.so" || name.starts_with("libc.musl-") || name.starts_with("ld-musl-")) return "musl";
    if (name == "libc.so.6" || name.starts_with("ld-linux") || name.starts_with("ld64.so")) return "glibc";
  }
  return "";
}

using FindSection = std::function<std::optional<io::Range>(std::string_view)>;

DeviceCode read_device_code(const io::SourcePtr& source, const FindSection& find, std::string_view code,
                            std::string_view marker, unsigned jobs) {
  DeviceCode device;
  for (const std::string_view name : {gpu::kCudaSection, std::string_view(".nv_fatb")}) {
    const std::optional<io::Range> range = find(name);
    if (!range) continue;
    device.cuda = io::slice(source, *range);
    device.fat_binaries = gpu::list_fat_binaries(*device.cuda);
  }
  if (const auto range = find(marker)) {
    device.kpack = gpu::read_kpack_marker(*io::slice(source, *range));
  } else if (const auto bundles = find(code)) {
    device.section = io::slice(source, *bundles);
    device.listing = gpu::list_bundles(device.section, jobs);
    device.offset = bundles->offset;
  }
  return device;
}

FindSection sections_of(const elf::File& file) {
  return [&file](std::string_view name) -> std::optional<io::Range> {
    const elf::Section* section = file.find_section(name);
    if (section == nullptr || section->type == SHT_NOBITS) return std::nullopt;
    return io::Range{section->offset, section->size};
  };
}

Binary describe(const elf::File& file, unsigned jobs) {
  const elf::Linkage& linkage = file.linkage();
  Binary binary{
      .source = file.source(), .architecture = architecture_of(file.identity()), .identity = file.identity()};
  binary.is_program = file.is_program();
  binary.is_dynamic = !file.dynamic().empty();
  binary.soname = linkage.soname.value_or("");
  if (binary.is_program) binary.interpreter = linkage.interpreter.value_or("");
  for (const elf::VersionNeed& versions : file.version_needs()) {
    if (is_build_path(versions.library) && !has(linkage.needed, versions.library))
      binary.stray_version_needs.push_back(versions.library);
  }
  for (const std::string& name : linkage.needed) {
    if (has(binary.needs, name, &Need::name)) continue;
    Need& need = binary.needs.emplace_back(Need{name});
    for (const elf::VersionNeed& versions : file.version_needs()) {
      const bool strays_from_it = has(binary.stray_version_needs, versions.library) &&
                                  policy::stem_of(versions.library) == policy::stem_of(name);
      if (versions.library != name && !strays_from_it) continue;
      for (const auto& version : versions.versions) {
        if (!version.weak) need.versions.push_back(version.name);
      }
    }
  }
  for (const elf::Filter& filter : file.filters()) {
    if (!has(linkage.needed, filter.library))
      binary.needs.push_back({.name = filter.library, .optional = filter.optional});
  }
  binary.rpath = linkage.rpath;
  binary.runpath = linkage.runpath;
  binary.skips_default_folders = (file.find_tag(DT_FLAGS_1).value_or(0) & DF_1_NODEFLIB) != 0;
  binary.executable_stack = linkage.executable_stack && binary.is_dynamic;
  binary.isa_level = elf::required_isa_level(file);
  binary.libc = libc_of(linkage);
  for (const elf::LoadFault& fault : elf::find_load_faults(file)) {
    binary.load_faults.push_back(fault.detail);
    if (fault.kind == elf::LoadFault::Kind::other_system) binary.is_for_other_system = true;
  }
  binary.device =
      read_device_code(file.source(), sections_of(file), ".hip_fatbin", gpu::kKpackMarkerSection, jobs);
  if (file.sections().empty() && imports_any(binary, {"__hipRegisterFatBinary"}))
    binary.device.listing.obstacle = "the file has no section headers to say where its device code is";
  return binary;
}

DllOpening read_dll_opening(const pe::Linkage& linkage) {
  const auto imports = [&](const Strings& globs) {
    return std::ranges::any_of(linkage.imports, [&](const pe::Import& import) {
      return std::ranges::any_of(import.symbols,
                                 [&](const std::string& name) { return io::matches_any(globs, name); });
    });
  };
  return {
      .opens = imports({"LoadLibrary*"}),
      .has_flags = imports({"LoadLibraryEx*"}),
      .adds_folders = imports({"AddDllDirectory", "SetD*DllDirectories", "SetDllDirectory?",
                               "SetEnvironmentVariable?", "SetCurrentDirectory?", "_*putenv*", "_*chdir"})};
}

Binary describe(const pe::File& file, unsigned jobs) {
  Binary binary{.source = file.source(), .format = Format::pe};
  binary.architecture = architecture_of_pe(file.machine());
  binary.is_program = !file.is_dll();
  binary.confines_search = file.load_flags_offset().has_value();
  binary.is_signed = file.is_signed();
  binary.linker_version = file.linker_version();
  const pe::Linkage linkage = pe::read_linkage(file);
  binary.dll_opening = read_dll_opening(linkage);
  std::set<std::string> seen;
  const Strings& unused = policy::platforms().windows_unused_imports;
  if (io::matches_glob(unused.at(0), io::lower(io::split(file.source()->name(), "/\\ ").back())))
    seen.insert(unused.at(1));
  for (const pe::Import& import : linkage.imports) {
    if (seen.insert(io::lower(import.library)).second) {
      binary.needs.push_back({import.library, import.delayed ? Link::delayed : Link::needed});
    }
  }
  for (const std::string& library : linkage.forwarded) binary.needs.push_back({library, Link::forwarded});
  const FindSection find = [&file](std::string_view name) { return file.find_section(name); };
  binary.device = read_device_code(file.source(), find, ".hip_fat", ".kpackrf", jobs);
  return binary;
}

/// The whole file, if nothing says where its sections are.
io::Range constant_data(const Binary& binary) {
  const io::Range whole{0, binary.source->size()};
  if (binary.format == Format::pe) return pe::File(binary.source).find_section(".rdata").value_or(whole);
  const elf::File file(binary.source);
  if (file.sections().empty()) return whole;
  const FindSection find = sections_of(file);
  return find(".rodata").value_or(find(".data").value_or(io::Range{}));
}

/// Where an array can lie, be it constant or not.
std::vector<io::Range> list_data_sections(const Binary& binary) {
  std::vector<io::Range> ranges;
  if (binary.format == Format::pe) {
    const pe::File file(binary.source);
    for (const char* name : {".rdata", ".data"})
      ranges.push_back(file.find_section(name).value_or(io::Range{}));
    return ranges;
  }
  const elf::File file(binary.source);
  for (const elf::Section& section : file.sections()) {
    constexpr std::uint64_t kLlvmOffloading = 0x6fff4c0b;
    const bool is_data = (section.type == SHT_PROGBITS || section.type == kLlvmOffloading) &&
                         (section.flags & (SHF_ALLOC | SHF_EXECINSTR)) == SHF_ALLOC;
    if (is_data && !io::matches_any({".hip_fatbin", ".nv*", ".eh_frame*", ".gcc_except_table"}, section.name))
      ranges.push_back({section.offset, section.size});
  }
  return ranges;
}

/// The words that hold `part`. A word is made of letters, digits and `punctuation`.
Strings find_words(const Binary& binary, const std::string& part, std::string_view punctuation) {
  constexpr std::uint64_t kMargin = 256;  // Longer than any file name.
  const io::Range range = constant_data(binary);
  const auto in_name = [&](char c) {
    return io::is_alphanumeric(c) || punctuation.find(c) != std::string_view::npos;
  };
  std::set<std::string> found;
  for (std::uint64_t at = 0; at < range.size; at += io::kMiB) {
    const std::uint64_t before = std::min(at, kMargin);
    const std::string block = binary.source->peek(range.offset + at - before,
                                                  before + std::min(io::kMiB + kMargin, range.size - at));
    for (std::size_t hit = block.find(part, before); hit < before + io::kMiB;
         hit = block.find(part, hit + 1)) {
      std::size_t start = hit;
      std::size_t end = hit + part.size();
      while (start > 0 && hit - start < kMargin && in_name(block[start - 1])) --start;
      while (end < block.size() && end - hit < kMargin && in_name(block[end])) ++end;
      while (end > hit + part.size() && block[end - 1] == '.') --end;  // The name ends a sentence.
      if (found.size() < 10'000) found.insert(block.substr(start, end - start));
    }
  }
  return {found.begin(), found.end()};
}

}  // namespace

std::string_view to_string(Link link) {
  constexpr std::array<std::string_view, 6> names = {"needed", "delayed",   "forwarded",
                                                     "dlopen", "companion", "included"};
  return names.at(static_cast<std::size_t>(link));
}

bool is_build_path(const std::string& name) { return io::contains(name, "/") && !name.starts_with('$'); }

Strings Binary::search_path() const {
  const std::string path = runpath.value_or(rpath.value_or(""));
  return path.empty() ? Strings{} : io::split(path, ":");
}

const Strings& Binary::library_names() const {
  if (!read_library_names) read_library_names = find_strings(*this, format == Format::pe ? ".dll" : ".so");
  return *read_library_names;
}

const std::map<gpu::Target, std::uint64_t>& Binary::embedded_code() const {
  if (read_embedded_code) return *read_embedded_code;
  std::map<gpu::Target, std::uint64_t> all;
  std::uint64_t room = source->size();  // Sections that overlap are not read over and over.
  for (const io::Range& range : list_data_sections(*this)) {
    if (!io::fits(range.offset, range.size, source->size()) || range.size > room) continue;
    room -= range.size;
    for (const auto& [target, bytes] : gpu::find_embedded_code(io::slice(source, range)))
      all[target] += bytes;
  }
  return read_embedded_code.emplace(std::move(all));
}

Strings read_compiler_notes(const Binary& binary) {
  if (binary.format != Format::elf) return {};
  const io::Range notes = sections_of(elf::File(binary.source))(".comment").value_or(io::Range{});
  if (!io::fits(notes.offset, notes.size, binary.source->size())) return {};
  return io::words(binary.source->peek(notes.offset, std::min(notes.size, 64 * io::kKiB)),
                   std::string_view("\0", 1));
}

std::optional<Binary> read_binary(const io::SourcePtr& source, unsigned jobs) {
  const std::string head = source->peek(0, 64);
  if (head.starts_with("MZ") && pe::is_pe(*source)) return describe(pe::File(source), jobs);
  if (!elf::has_magic(head)) return std::nullopt;
  const std::optional<elf::Identity> id = elf::identify(head);
  if (id && id->type != ET_DYN && id->type != ET_EXEC) return std::nullopt;
  return describe(elf::File(source), jobs);
}

void for_each_symbol(const Binary& binary, const std::function<void(const Symbol&)>& visit) {
  if (binary.format == Format::elf) {
    elf::for_each_symbol(elf::File(binary.source), visit);
    return;
  }
  const pe::Linkage linkage = pe::read_linkage(pe::File(binary.source));
  for (const std::string& name : linkage.exports) visit({.name = name, .defined = true});
  for (const pe::Import& import : linkage.imports) {
    for (const std::string& name : import.symbols) visit({.name = name, .library = import.library});
  }
}

bool imports_any(const Binary& binary, const Strings& globs) {
  bool found = false;
  for_each_symbol(binary, [&](const Symbol& symbol) {
    found = found || (!symbol.defined && io::matches_any(globs, std::string(symbol.name)));
  });
  return found;
}

Strings defined_versions(const Binary& binary) {
  return binary.format == Format::elf ? elf::defined_versions(elf::File(binary.source)) : Strings{};
}

Strings find_strings(const Binary& binary, const std::string& part) {
  return find_words(binary, part, ".-_+");
}

Strings find_paths(const Binary& binary, const std::string& ending) {
  return list_where(find_words(binary, ending, ".-_+/"), [&](const std::string& path) {
    return path.starts_with('/') && path != ending && path.ends_with(ending);
  });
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

std::vector<io::SourcePtr> Binary::around_device_code() const {
  if (!device.section) return {};
  const std::uint64_t end = device.offset + device.section->size();
  return {io::slice(source, {0, device.offset}), io::slice(source, {end, source->size() - end})};
}

}  // namespace rocwheel::scan
