#include <LIEF/BinaryStream/BinaryStream.hpp>
#include <LIEF/PE/Binary.hpp>
#include <LIEF/PE/Export.hpp>
#include <LIEF/PE/ExportEntry.hpp>
#include <LIEF/PE/Import.hpp>
#include <LIEF/PE/ImportEntry.hpp>
#include <LIEF/PE/Parser.hpp>
#include <LIEF/logging.hpp>
#include <mutex>
#include <set>

#include "formats/pe/editor.hpp"

namespace rocwheel::pe {
namespace {

/// Lets LIEF read a Source. LIEF copies each section and the overlay with one call and reads the tables
/// with many small ones, so refusing large reads keeps its memory flat and costs it nothing that we need.
class SmallReads final : public LIEF::BinaryStream {
 public:
  explicit SmallReads(io::SourcePtr source)
      : BinaryStream(STREAM_TYPE::UNKNOWN), source_(std::move(source)) {}

  [[nodiscard]] std::uint64_t size() const override { return source_->size(); }

  LIEF::ok_error_t peek_data(std::vector<std::uint8_t>& container, std::uint64_t offset, std::uint64_t size,
                             std::uint64_t address) override {
    if (size > kLargestRead) return make_error_code(lief_errors::read_error);
    return BinaryStream::peek_data(container, offset, size, address);
  }

  LIEF::result<const void*> read_at(std::uint64_t offset, std::uint64_t size,
                                    std::uint64_t /*address*/) const override {
    if (size > kLargestRead || !io::fits(offset, size, source_->size()))
      return make_error_code(lief_errors::read_error);
    // Pages are never dropped, because LIEF may keep the pointer. Only those with tables are ever read.
    const std::uint64_t start = offset / kPage * kPage;
    const std::uint64_t length = io::align_up(offset + std::max<std::uint64_t>(size, 1), kPage) - start;
    const auto [page, is_new] = pages_.try_emplace({start, length});
    if (is_new) page->second = source_->peek(start, length);
    return page->second.data() + (offset - start);
  }

 private:
  static constexpr std::uint64_t kLargestRead = 256 * io::kKiB, kPage = 16 * io::kKiB;
  io::SourcePtr source_;
  mutable std::map<std::pair<std::uint64_t, std::uint64_t>, std::string> pages_;
};

/// A library, and a symbol that is imported from it. An export has no library.
using Name = std::pair<std::string, std::string>;

template <class Libraries>
void add_imports(const Libraries& libraries, std::vector<Name>& names) {
  for (const auto& library : libraries) {
    names.emplace_back(library.name(), "");
    for (const auto& entry : library.entries())
      names.emplace_back(library.name(),
                         entry.is_ordinal() ? fmt::format("#{}", entry.ordinal()) : entry.name());
  }
}

std::vector<Name> read_with_lief(const File& file) {
  static std::once_flag silenced;  // Members are read on several threads.
  std::call_once(silenced, LIEF::logging::disable);
  LIEF::PE::ParserConfig config;
  config.parse_signature = config.parse_rsrc = config.parse_reloc = false;
  const auto binary = LIEF::PE::Parser::parse(std::make_unique<SmallReads>(file.source()), config);
  if (!binary) file.damaged("LIEF cannot read it");
  std::vector<Name> names;
  add_imports(binary->imports(), names);
  add_imports(binary->delay_imports(), names);
  if (const LIEF::PE::Export* table = binary->get_export()) {
    for (const LIEF::PE::ExportEntry& entry : table->entries()) {
      if (!entry.name().empty()) names.emplace_back("", entry.name());
    }
  }
  return names;
}

}  // namespace

void confirm_with_lief(const File& file) {
  const Linkage linkage = read_linkage(file);
  std::set<Name> ours;
  for (const std::string& symbol : linkage.exports) ours.emplace("", symbol);
  for (const Import& import : linkage.imports) {
    ours.emplace(import.library, "");
    for (const std::string& symbol : import.symbols) ours.emplace(import.library, symbol);
  }
  // LIEF passes over what it cannot read, so only what it does read counts.
  for (const Name& name : read_with_lief(file)) {
    if (ours.contains(name)) continue;
    fail("{}: LIEF reads {} where rocwheel does not, so it was not written. Please report this with the file",
         file.source()->name(), io::printable(io::trim(name.first + " " + name.second)));
  }
}

}  // namespace rocwheel::pe
