#include "formats/pe/descriptors.hpp"

#include "formats/pe/fields.hpp"

namespace rocwheel::pe {
namespace {

constexpr std::size_t kMostImports = 8192;
constexpr std::uint64_t kDelayedSize = 32;

/// `field` is where the pointer to the name is, which is all that both kinds of descriptor have in common.
void add(const File& file, std::uint64_t field, bool delayed, std::vector<Descriptor>& found) {
  if (found.size() == kMostImports) file.damaged("its import table has no end");
  const auto number_at = [&](std::uint64_t offset) { return io::load(file.source()->read(offset, 4), 0, 4); };
  std::uint64_t symbols = number_at(delayed ? field + 12 : field - 12);
  // Some linkers write only the list that the loader will overwrite.
  if (symbols == 0 && !delayed) symbols = number_at(field + 4);
  found.push_back({.name_field = field,
                   .name = file.source()->read_string(file.offset_of(number_at(field), 1), 1024),
                   .delayed = delayed,
                   .symbols = symbols});
}

/// MinGW's dlltool puts delay descriptors among the code, and its linker leaves the directory empty. They
/// are known by their form: a 1, a name, a handle, two tables in .idata, and three zeros.
void add_unlisted(const File& file, std::vector<Descriptor>& found) {
  const auto tables = std::ranges::find(file.sections(), ".idata", &Section::name);
  const std::optional<io::Range> code = file.find_section(".text");
  if (tables == file.sections().end() || !code) return;
  if (!io::contains(file.source()->peek(tables->offset, std::min(tables->file_size, 16 * io::kMiB)),
                    "LoadLibrary"))
    return;
  const std::string start = io::encode(1, 4);
  for (std::uint64_t at = 0; at < code->size; at += io::kMiB) {
    const std::string block =
        file.source()->peek(code->offset + at, std::min(io::kMiB + kDelayedSize, code->size - at));
    for (std::size_t hit = block.find(start); hit < io::kMiB && hit + kDelayedSize <= block.size();
         hit = block.find(start, hit + 1)) {
      const auto in_tables = [&](std::size_t field) {
        return io::load(block, hit + field, 4) - tables->address < tables->memory_size;
      };
      if (in_tables(12) && in_tables(16) && block.find_first_not_of('\0', hit + 20) >= hit + kDelayedSize) {
        add(file, code->offset + at + hit + 4, true, found);
      }
    }
  }
}

}  // namespace

std::vector<Descriptor> find_descriptors(const File& file) {
  std::vector<Descriptor> found;
  const auto walk = [&](std::size_t directory, std::uint64_t size, std::uint64_t name_at) {
    for (std::uint64_t address = file.directory(directory).offset; address != 0; address += size) {
      const std::uint64_t field = file.offset_of(address + name_at, 4);
      if (io::load(file.source()->read(field, 4), 0, 4) == 0) return;
      add(file, field, directory == kDelayImports, found);
    }
  };
  walk(kImports, kDescriptorSize, kDescriptorName);
  walk(kDelayImports, kDelayedSize, 4);
  if (file.directory(kDelayImports).offset == 0) add_unlisted(file, found);
  return found;
}

}  // namespace rocwheel::pe
