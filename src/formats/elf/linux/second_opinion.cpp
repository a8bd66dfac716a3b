#include <LIEF/ELF/Binary.hpp>
#include <LIEF/ELF/DynamicEntryLibrary.hpp>
#include <LIEF/ELF/DynamicEntryRpath.hpp>
#include <LIEF/ELF/DynamicEntryRunPath.hpp>
#include <LIEF/ELF/DynamicSharedObject.hpp>
#include <LIEF/ELF/Parser.hpp>
#include <LIEF/logging.hpp>

#include "formats/elf/editor.hpp"

namespace rocwheel::elf {

bool confirm_with_lief(const File& file) {
  const io::Source& source = *file.source();
  if (source.size() > kSecondOpinionLimit) return false;
  std::vector<std::uint8_t> bytes(source.size());
  source.read_into(0, {reinterpret_cast<char*>(bytes.data()), bytes.size()});

  LIEF::logging::disable();
  LIEF::ELF::ParserConfig config;
  config.parse_relocations = config.parse_dyn_symbols = config.parse_symtab_symbols = false;
  config.parse_symbol_versions = config.parse_notes = config.parse_overlay = false;
  const std::unique_ptr<LIEF::ELF::Binary> binary = LIEF::ELF::Parser::parse(bytes, config);

  Linkage seen{.interpreter = file.linkage().interpreter,
               .executable_stack = file.linkage().executable_stack};
  if (binary) {
    for (const LIEF::ELF::DynamicEntry& entry : binary->dynamic_entries()) {
      if (const auto* needed = entry.cast<LIEF::ELF::DynamicEntryLibrary>())
        seen.needed.push_back(needed->name());
      if (const auto* soname = entry.cast<LIEF::ELF::DynamicSharedObject>()) seen.soname = soname->name();
      if (const auto* rpath = entry.cast<LIEF::ELF::DynamicEntryRpath>()) seen.rpath = rpath->rpath();
      if (const auto* runpath = entry.cast<LIEF::ELF::DynamicEntryRunPath>())
        seen.runpath = runpath->runpath();
    }
  }
  if (!binary || seen != file.linkage()) {
    fail(
        "{}: LIEF does not read the edited file as rocwheel does, so it was not written. Please report this "
        "with the file",
        source.name());
  }
  return true;
}

}  // namespace rocwheel::elf
