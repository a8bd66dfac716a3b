#include <LIEF/BinaryStream/BinaryStream.hpp>
#include <LIEF/PE/Binary.hpp>
#include <LIEF/PE/Export.hpp>
#include <LIEF/PE/ExportEntry.hpp>
#include <LIEF/PE/Import.hpp>
#include <LIEF/PE/ImportEntry.hpp>
#include <LIEF/PE/Parser.hpp>
#include <LIEF/logging.hpp>
#include <mutex>

#include "descriptors.hpp"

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

template <class Library>
Import convert(const Library& library, bool delayed) {
  Import import{library.name(), delayed, {}};
  for (const auto& entry : library.entries()) {
    import.symbols.push_back(entry.is_ordinal() ? fmt::format("#{}", entry.ordinal()) : entry.name());
  }
  return import;
}

}  // namespace

Linkage read_linkage(const File& file) {
  static std::once_flag silenced;  // Members are read on several threads.
  std::call_once(silenced, LIEF::logging::disable);
  LIEF::PE::ParserConfig config;
  config.parse_signature = config.parse_rsrc = config.parse_reloc = false;
  const auto binary = LIEF::PE::Parser::parse(std::make_unique<SmallReads>(file.source()), config);
  if (!binary) file.damaged("LIEF cannot read it");

  Linkage linkage;
  for (const auto& library : binary->imports()) linkage.imports.push_back(convert(library, false));
  for (const auto& library : binary->delay_imports()) linkage.imports.push_back(convert(library, true));
  for (const Descriptor& descriptor : find_descriptors(file)) {
    if (descriptor.unlisted) linkage.imports.push_back({descriptor.name, true, {}});
  }
  if (const LIEF::PE::Export* table = binary->get_export()) {
    for (const LIEF::PE::ExportEntry& entry : table->entries()) {
      linkage.exports.push_back(fmt::format("#{}", entry.ordinal()));
      if (!entry.name().empty()) linkage.exports.push_back(entry.name());
      if (!entry.is_forwarded()) continue;
      // A forwarder is "library.symbol", and the library may have dots of its own.
      const auto target = entry.forward_information();
      const std::string text = target.library + "." + target.function;
      const std::string library = text.substr(0, text.rfind('.'));
      add_once(linkage.forwarded, io::contains(library, ".") ? library : library + ".dll");
    }
  }
  return linkage;
}

}  // namespace rocwheel::pe
