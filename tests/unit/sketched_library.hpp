#pragma once

// An x86-64 library that is written down instruction by instruction, for the tables of the shaker's tests.

#include <elf.h>

#include <bit>

#include "io/bytes.hpp"
#include "io/source.hpp"

namespace rocwheel::testing {

struct Sketch {
  /// Each section has a page, at the same offset in the file as in memory.
  static constexpr std::uint64_t kPage = 0x1000, kText = kPage, kConstants = 2 * kPage, kFrames = 3 * kPage,
                                 kData = 4 * kPage, kGot = 5 * kPage, kInitialisers = 6 * kPage;
  static constexpr std::uint64_t kFunctionSize = 32;

  /// An opcode, and where its 32-bit distance leads if it has one.
  struct Step {
    std::string opcode;
    std::uint64_t target = 0;
  };
  struct Pointer {
    std::uint64_t at = 0, target = 0;
    std::string symbol = {};  ///< In place of the target.
  };
  struct Symbol {
    std::string name;
    std::uint64_t value = 0, size = 0;  ///< An import has no value.
  };

  std::vector<std::vector<Step>> functions;  ///< They are called a, b, c and so on.
  std::vector<Pointer> pointers = {};
  std::vector<Symbol> symbols = {};
  std::vector<std::uint64_t> jump_table = {};  ///< At the start of the constants.
  std::string text = {};                       ///< In its place.

  static constexpr std::uint64_t function(char letter) { return kText + (letter - 'a') * kFunctionSize; }

  [[nodiscard]] io::SourcePtr build() const {
    std::string code, frames = io::encode(16, 4) + std::string("\0\0\0\0\1zR\0\1\x78\x10\1\x1B\0\0\0", 16);
    for (const std::vector<Step>& steps : functions) {
      frames += io::encode(16, 4) + io::encode(frames.size() + 4, 4) +
                io::encode(kText + code.size() - (kFrames + frames.size() + 8), 4) +
                io::encode(kFunctionSize, 4) + io::encode(0, 4);
      const std::size_t end = code.size() + kFunctionSize;
      for (const auto& [opcode, target] : steps) {
        code += opcode;
        if (target != 0) code += io::encode(target - (kText + code.size() + 4), 4);
      }
      code.resize(end, '\x90');
    }
    std::string constants = text;
    for (const std::uint64_t target : jump_table) constants += io::encode(target - kConstants, 4);
    const std::string zeros(256, '\0');
    std::vector<Section> sections = {
        {".text", SHT_PROGBITS, SHF_EXECINSTR, code}, {".rodata", SHT_PROGBITS, 0, constants + zeros},
        {".eh_frame", SHT_PROGBITS, 0, frames},       {".data.rel.ro", SHT_PROGBITS, SHF_WRITE, zeros},
        {".got", SHT_PROGBITS, SHF_WRITE, zeros},     {".init_array", SHT_INIT_ARRAY, SHF_WRITE, zeros}};
    add_dynamic_sections(sections);
    return io::from_bytes("sketch", lay_out(sections));
  }

 private:
  struct Section {
    std::string name;
    std::uint32_t type;
    std::uint64_t flags;
    std::string bytes;
  };

  template <class Record>
  static std::string bytes_of(const Record& record) {
    const auto bytes = std::bit_cast<std::array<char, sizeof(Record)>>(record);
    return {bytes.begin(), bytes.end()};
  }

  void add_dynamic_sections(std::vector<Section>& sections) const {
    std::string names(1, '\0'), table = bytes_of(Elf64_Sym{}), relocations, dynamic;
    for (const auto& [name, value, size] : symbols) {
      const auto info =
          static_cast<unsigned char>(ELF64_ST_INFO(STB_GLOBAL, value < kConstants ? STT_FUNC : STT_OBJECT));
      table += bytes_of(Elf64_Sym{static_cast<Elf64_Word>(names.size()), info, 0,
                                  static_cast<Elf64_Section>(value / kPage), value, size});
      names += name + '\0';
    }
    for (const Pointer& pointer : pointers) {
      const std::uint64_t index =
          std::ranges::find(symbols, pointer.symbol, &Symbol::name) - symbols.begin() + 1;
      const std::uint64_t info = pointer.symbol.empty() ? R_X86_64_RELATIVE : index << 32U | R_X86_64_64;
      relocations += bytes_of(Elf64_Rela{pointer.at, info, static_cast<Elf64_Sxword>(pointer.target)});
    }
    const auto tag = [&](std::uint64_t name, std::uint64_t value) {
      dynamic += io::encode(name, 8) + io::encode(value, 8);
    };
    const auto add = [&](std::uint64_t name, Section section) {
      sections.push_back(std::move(section));
      tag(name, sections.size() * kPage);
    };
    const std::string chains((symbols.size() + 2) * 4, '\0');
    add(DT_SYMTAB, {".dynsym", SHT_DYNSYM, 0, table});
    add(DT_STRTAB, {".dynstr", SHT_STRTAB, 0, names});
    add(DT_HASH, {".hash", SHT_HASH, 0, io::encode(1, 4) + io::encode(symbols.size() + 1, 4) + chains});
    add(DT_RELA, {".rela.dyn", SHT_RELA, 0, relocations});
    tag(DT_STRSZ, names.size());
    tag(DT_RELASZ, relocations.size());
    tag(DT_NULL, 0);
    sections.push_back({".dynamic", SHT_DYNAMIC, SHF_WRITE, dynamic});
  }

  /// The last of the sections is .dynamic.
  static std::string lay_out(const std::vector<Section>& sections) {
    std::string file(kPage, '\0'), names(1, '\0'), headers = bytes_of(Elf64_Shdr{});
    for (const auto& [name, type, flags, bytes] : sections) {
      headers += bytes_of(Elf64_Shdr{static_cast<Elf64_Word>(names.size()), type, SHF_ALLOC | flags,
                                     file.size(), file.size(), bytes.size()});
      names += name + '\0';
      file += bytes + std::string(kPage - bytes.size(), '\0');
    }
    const std::uint64_t end = file.size(), dynamic = end - kPage, dynamic_size = sections.back().bytes.size();
    headers += bytes_of(Elf64_Shdr{0, SHT_STRTAB, 0, 0, end, names.size()});
    const auto last = static_cast<Elf64_Half>(sections.size() + 1);
    const Elf64_Ehdr header{.e_ident = {0x7F, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                            .e_type = ET_DYN,
                            .e_machine = EM_X86_64,
                            .e_version = EV_CURRENT,
                            .e_phoff = sizeof(Elf64_Ehdr),
                            .e_shoff = end + names.size(),
                            .e_ehsize = sizeof(Elf64_Ehdr),
                            .e_phentsize = sizeof(Elf64_Phdr),
                            .e_phnum = 2,
                            .e_shentsize = sizeof(Elf64_Shdr),
                            .e_shnum = static_cast<Elf64_Half>(last + 1),
                            .e_shstrndx = last};
    const std::string start =
        bytes_of(header) + bytes_of(Elf64_Phdr{PT_LOAD, PF_R, 0, 0, 0, end, end, kPage}) +
        bytes_of(Elf64_Phdr{PT_DYNAMIC, PF_R, dynamic, dynamic, dynamic, dynamic_size, dynamic_size, 8});
    return file.replace(0, start.size(), start) + names + headers;
  }
};

}  // namespace rocwheel::testing
