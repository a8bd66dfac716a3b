// Imports and exports. Each table is a list of addresses, which lead to names.

#include <map>
#include <set>

#include "formats/pe/fields.hpp"
#include "formats/pe/file.hpp"

namespace rocwheel::pe {
namespace {

constexpr std::uint64_t kMostExports = 65536;
constexpr std::size_t kMostImports = 8192;
constexpr std::uint64_t kDelayedSize = 32;

/// `field` is where the pointer to the name is, which is all that both kinds of descriptor have in common.
void add(const File& file, std::uint64_t field, bool delayed, std::vector<Descriptor>& found) {
  if (found.size() == kMostImports) file.damaged("its import table has no end");
  std::uint64_t symbols = file.number_at(delayed ? field + 12 : field - 12, 4);
  // Some linkers write only the list that the loader will overwrite.
  if (symbols == 0 && !delayed) symbols = file.number_at(field + 4, 4);
  found.push_back({.name_field = field,
                   .name = file.source()->read_string(file.offset_of(file.number_at(field, 4), 1), 1024),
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

/// Reads by address. The tables take many small reads, and lie in a few pages of the file.
class Tables {
 public:
  explicit Tables(const File& file) : file_(file), allowance_(file.source()->size() + 16 * io::kMiB) {}

  std::uint64_t number(std::uint64_t address, std::size_t width) {
    std::string bytes;
    for (const std::uint64_t offset = file_.offset_of(address, width); bytes.size() < width;)
      bytes += from(offset + bytes.size()).substr(0, width - bytes.size());
    spend(width);
    return io::load(bytes, 0, width);
  }

  std::string name(std::uint64_t address) {
    std::string text;
    for (const std::uint64_t offset = file_.offset_of(address, 1);;) {
      const std::string_view bytes = from(offset + text.size());
      const std::string_view part = bytes.substr(0, bytes.find('\0'));
      spend(part.size());
      text += part;
      if (part.size() != bytes.size()) return text;
    }
  }

 private:
  static constexpr std::uint64_t kPage = 16 * io::kKiB;
  static constexpr std::size_t kMostPages = 256;

  /// The rest of the page.
  std::string_view from(std::uint64_t offset) {
    if (offset >= file_.source()->size()) file_.damaged("a name in its tables has no end");
    if (pages_.size() == kMostPages) pages_.clear();
    const auto [page, is_new] = pages_.try_emplace(offset / kPage);
    if (is_new) page->second = file_.source()->peek(offset / kPage * kPage, kPage);
    return std::string_view(page->second).substr(offset % kPage);
  }

  /// Sound tables are read about once. Entries that all lead to one long name would fill the memory.
  void spend(std::uint64_t bytes) {
    if (bytes > allowance_) file_.damaged("its import and export tables overlap");
    allowance_ -= bytes;
  }

  const File& file_;
  std::uint64_t allowance_;
  std::map<std::uint64_t, std::string> pages_;
};

Import read_import(const File& file, const Descriptor& descriptor, Tables& tables) {
  const std::size_t width = file.is_64() ? 8 : 4;
  const std::uint64_t by_ordinal = std::uint64_t{1} << (8 * width - 1);
  Import import{descriptor.name, descriptor.delayed, {}};
  for (std::uint64_t address = descriptor.symbols; address != 0; address += width) {
    const std::uint64_t entry = tables.number(address, width);
    if (entry == 0) break;
    // A name follows a hint of two bytes.
    import.symbols.push_back((entry & by_ordinal) != 0 ? fmt::format("#{}", entry & 0xFFFFU)
                                                       : tables.name(entry + 2));
  }
  return import;
}

void read_exports(const File& file, Tables& tables, Linkage& linkage) {
  const io::Range directory = file.directory(kExports);
  if (directory.offset == 0) return;
  const auto field = [&](std::uint64_t at) { return tables.number(directory.offset + at, 4); };
  const std::uint64_t first_ordinal = field(16), count = field(20), name_count = field(24);
  const std::uint64_t addresses = field(28), names = field(32);
  if (count > kMostExports) file.damaged("it claims more exports than there are ordinals");
  std::set<std::string> forwarded;
  for (std::uint64_t i = 0; i < count; ++i) {
    const std::uint64_t address = tables.number(addresses + 4 * i, 4);
    if (address != 0) linkage.exports.push_back(fmt::format("#{}", first_ordinal + i));
    if (!directory.holds(address)) continue;
    // An address within the directory is that of "library.symbol". The library may have dots of its own.
    const std::string target = tables.name(address);
    std::string library = target.substr(0, target.rfind('.'));
    if (!io::contains(library, ".")) library += ".dll";
    if (forwarded.insert(library).second) linkage.forwarded.push_back(library);
  }
  for (std::uint64_t i = 0; i < name_count; ++i)
    linkage.exports.push_back(tables.name(tables.number(names + 4 * i, 4)));
}

}  // namespace

std::vector<Descriptor> find_descriptors(const File& file) {
  std::vector<Descriptor> found;
  const auto walk = [&](std::size_t directory, std::uint64_t size, std::uint64_t name_at) {
    for (std::uint64_t address = file.directory(directory).offset; address != 0; address += size) {
      const std::uint64_t field = file.offset_of(address + name_at, 4);
      if (file.number_at(field, 4) == 0) return;
      add(file, field, directory == kDelayImports, found);
    }
  };
  walk(kImports, kDescriptorSize, kDescriptorName);
  walk(kDelayImports, kDelayedSize, 4);
  if (file.directory(kDelayImports).offset == 0) add_unlisted(file, found);
  return found;
}

Linkage read_linkage(const File& file) {
  Tables tables(file);
  Linkage linkage;
  for (const Descriptor& descriptor : find_descriptors(file))
    linkage.imports.push_back(read_import(file, descriptor, tables));
  read_exports(file, tables, linkage);
  return linkage;
}

}  // namespace rocwheel::pe
