#include "formats/pe/file.hpp"

#include "formats/pe/fields.hpp"

namespace rocwheel::pe {

bool is_pe(const io::Source& source) {
  const std::string head = source.peek(0, 64);
  return head.size() == 64 && head.starts_with("MZ") &&
         source.peek(io::load(head, 60, 4), 4) == std::string_view("PE\0\0", 4);
}

File::File(io::SourcePtr source) : source_(std::move(source)) {
  if (!is_pe(*source_)) fail("{}: this is not a PE file. Name a .dll, .pyd or .exe", source_->name());
  headers_offset_ = number_at(60, 4);
  headers_ = source_->read(headers_offset_, kOptional);
  headers_ = source_->read(headers_offset_, kOptional + field(kOptionalSize, 2));
  if (headers_.size() < kOptional + 2) damaged("it has no optional header");
  is_64_ = field(kOptional, 2) == 0x20B;
  if ((!is_64_ && field(kOptional, 2) != 0x10B) || headers_.size() < directory_field(0)) {
    damaged("its optional header is of an unknown kind");
  }
  io::for_each_record(*source_, section_table_offset(), field(kSectionCount, 2), kSectionSize,
                      [&](std::uint64_t, std::string_view record) {
                        sections_.push_back({.name = std::string(record.substr(
                                                 0, std::min<std::size_t>(8, record.find('\0')))),
                                             .address = io::load(record, kSectionAddress, 4),
                                             .memory_size = io::load(record, kSectionMemorySize, 4),
                                             .offset = io::load(record, kSectionOffset, 4),
                                             .file_size = io::load(record, kSectionFileSize, 4),
                                             .flags = io::load(record, kSectionFlags, 4)});
                      });
  for (const Section& section : sections_) {
    if (section.file_size != 0 && !io::fits(section.offset, section.file_size, source_->size())) {
      damaged(fmt::format("the section {} passes the end of the file", section.name));
    }
  }
}

void File::damaged(std::string_view what) const {
  fail("{}: damaged PE file: {}. Build it again, or get a fresh copy", source_->name(), what);
}

std::uint16_t File::machine() const { return static_cast<std::uint16_t>(field(kMachine, 2)); }

bool File::is_dll() const { return (field(kCharacteristics, 2) & kDllFlag) != 0; }

bool File::is_signed() const { return directory(kCertificates).size != 0; }

io::Version File::linker_version() const {
  return {static_cast<unsigned>(field(kOptional + 2, 1)), static_cast<unsigned>(field(kOptional + 3, 1))};
}

std::size_t File::directory_field(std::size_t index) const {
  return kOptional + (is_64_ ? 112 : 96) + 8 * index;
}

io::Range File::directory(std::size_t index) const {
  const std::size_t at = directory_field(index);
  if (index >= field(directory_field(0) - 4, 4) || at + 8 > headers_.size()) return {};
  return {field(at, 4), field(at + 4, 4)};
}

std::optional<io::Range> File::find_section(std::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &Section::name);
  if (found == sections_.end() || found->file_size == 0) return std::nullopt;
  return io::Range{found->offset, std::min(found->memory_size, found->file_size)};
}

std::optional<std::uint64_t> File::load_flags_offset() const {
  const std::uint64_t address = directory(kLoadConfig).offset;
  if (address == 0) return std::nullopt;
  const std::uint64_t at = is_64_ ? 78 : 54;
  if (number_at(offset_of(address, 4), 4) < at + 2) return std::nullopt;  // Its own size.
  const std::uint64_t offset = offset_of(address + at, 2);
  return number_at(offset, 2) != 0 ? std::optional(offset) : std::nullopt;
}

std::uint64_t File::offset_of(std::uint64_t address, std::uint64_t size) const {
  for (const Section& section : sections_) {
    if (address >= section.address && io::fits(address - section.address, size, section.file_size)) {
      return section.offset + (address - section.address);
    }
  }
  damaged(fmt::format("no section holds the {} bytes at address {:#x}", size, address));
}

}  // namespace rocwheel::pe
