#include "formats/elf/file.hpp"

#include <elf.h>

#include <map>

#include "formats/elf/records.hpp"
#include "formats/elf/sections.hpp"

namespace rocwheel::elf {
namespace {

// Far above what linkers write. They bound the work that a damaged file can ask for.
constexpr std::uint64_t kMostDynamicEntries = 8192, kMostVersions = 32768, kMostSections = 1U << 20U;
constexpr std::uint64_t kLongestName = 4096, kLongestSearchPath = io::kMiB;
constexpr std::uint64_t kMostSegments = 1170;  // What the kernel takes.

/// The same bytes, for one thread that reads many small pieces. Each read of a file has to open it.
io::SourcePtr with_recent_pages(const io::SourcePtr& source) {
  constexpr std::uint64_t kPage = 4096, kMostPages = 16;
  const auto pages = std::make_shared<std::map<std::uint64_t, std::string>>();
  return io::from_filler(source->name(), source->size(), [=](std::uint64_t offset, std::span<char> out) {
    const std::uint64_t start = offset - offset % kPage;
    if (offset + out.size() > start + kPage) return source->read_into(offset, out);
    if (pages->size() > kMostPages) pages->clear();
    if (!pages->contains(start)) pages->emplace(start, source->peek(start, kPage));
    pages->at(start).copy(out.data(), out.size(), offset - start);
  });
}

}  // namespace

bool has_magic(std::string_view head) { return head.starts_with(ELFMAG); }

std::optional<Identity> identify(std::string_view head) {
  if (!has_magic(head) || head.size() < sizeof(Elf32_Ehdr)) return std::nullopt;
  const char elf_class = head[EI_CLASS];
  const char data = head[EI_DATA];
  if (elf_class != ELFCLASS32 && elf_class != ELFCLASS64) return std::nullopt;
  if (data != ELFDATA2LSB && data != ELFDATA2MSB) return std::nullopt;
  Identity id{.is_64 = elf_class == ELFCLASS64, .big_endian = data == ELFDATA2MSB};
  id.os_abi = static_cast<std::uint8_t>(head[EI_OSABI]);
  id.type = static_cast<std::uint16_t>(io::load(head, 16, 2, id.big_endian));
  id.machine = static_cast<std::uint16_t>(io::load(head, 18, 2, id.big_endian));
  id.flags = static_cast<std::uint32_t>(header::kFlags.get(id, head));
  return id;
}

File::File(io::SourcePtr source) : source_(with_recent_pages(source)) {
  const std::string head = source_->peek(0, sizeof(Elf64_Ehdr));
  const std::optional<Identity> id = identify(head);
  if (!has_magic(head))
    fail("{}: this is not an ELF file. Name a program or shared library", source_->name());
  if (!id || head.size() < header::size(*id)) damaged("its header is incomplete");
  identity_ = *id;
  read_segments(head);
  read_sections(head);
  read_dynamic();
  const std::optional<std::uint64_t> table = find_tag(DT_STRTAB);
  if (table) strings_ = peek_memory(*table, source_->size());
  read_linkage();
  read_version_needs();
  // From here on, any thread may read.
  source_ = std::move(source);
  if (table) strings_ = peek_memory(*table, source_->size());
}

void File::damaged(std::string_view what) const {
  fail("{}: damaged ELF file: {}. Build it again, or get a fresh copy", source_->name(), what);
}

void File::read_segments(std::string_view header) {
  const std::uint64_t count = header::kSegmentCount.get(identity_, header);
  const std::size_t size = kSegmentForm.size(identity_);
  segment_table_ = header::kSegmentTable.get(identity_, header);
  if (count != 0 && header::kSegmentSize.get(identity_, header) != size) damaged("e_phentsize is wrong");
  if (count > kMostSegments) damaged(fmt::format("it claims {} segments", count));
  io::for_each_record(
      *source_, segment_table_, count, size, [&](std::uint64_t index, std::string_view bytes) {
        const Segment& segment = segments_.emplace_back(kSegmentForm.decode(identity_, bytes));
        if (segment.type != PT_LOAD) return;
        if (segment.file_size != 0 && !io::fits(segment.offset, segment.file_size, source_->size())) {
          damaged(fmt::format("segment {} passes the end of the file", index));
        }
        if (segment.memory_size > kLargestImage)
          damaged(fmt::format("segment {} has an impossible size", index));
      });
}

void File::read_sections(std::string_view header) {
  const std::size_t size = kSectionForm.size(identity_);
  section_table_ = header::kSectionTable.get(identity_, header);
  if (section_table_ == 0 || header::kSectionSize.get(identity_, header) != size ||
      !io::fits(section_table_, size, source_->size())) {
    return;
  }
  // Numbers too large for the header are kept in section 0.
  const Section first = kSectionForm.decode(identity_, source_->read(section_table_, size));
  std::uint64_t count = header::kSectionCount.get(identity_, header);
  std::uint64_t names_index = header::kSectionNames.get(identity_, header);
  if (count == 0) count = first.size;
  if (names_index == SHN_XINDEX) names_index = first.link;
  if (count > kMostSections || !io::fits(section_table_, count * size, source_->size())) return;
  io::for_each_record(*source_, section_table_, count, size, [&](std::uint64_t, std::string_view bytes) {
    Section& section = sections_.emplace_back(kSectionForm.decode(identity_, bytes));
    if (section.type == SHT_NOBITS || section.type == SHT_NULL) return;
    section.offset = std::min(section.offset, source_->size());
    section.size = std::min(section.size, source_->size() - section.offset);
  });
  if (names_index >= count) return;
  const Section& table = sections_[names_index];
  const std::string names = source_->peek(table.offset, std::min(table.size, 16 * io::kMiB));
  for (Section& section : sections_) {
    if (section.name_offset >= names.size()) continue;
    const std::string_view name = std::string_view(names).substr(section.name_offset, 64);
    section.name = name.substr(0, name.find('\0'));
  }
}

void File::read_dynamic() {
  const Segment* segment = find_segment(PT_DYNAMIC);
  if (segment == nullptr || segment->file_size == 0) return;  // Static, or debug information alone.
  // The loader goes by the address, and reads to the first DT_NULL whatever the segment's size says.
  const std::size_t size = kDynamicForm.size(identity_);
  const std::string table = peek_memory(segment->address, kMostDynamicEntries * size)->text();
  if (table.empty()) damaged(fmt::format("no segment holds its dynamic section, at {:#x}", segment->address));
  for (std::size_t at = 0; at + size <= table.size(); at += size) {
    const DynamicEntry entry = kDynamicForm.decode(identity_, std::string_view(table).substr(at, size));
    if (entry.tag == DT_NULL) return;
    dynamic_.push_back(entry);
  }
  damaged("its dynamic section has no end");
}

void File::read_linkage() {
  const auto text_of = [&](std::uint64_t tag) -> std::optional<std::string> {
    const std::optional<std::uint64_t> index = find_tag(tag);
    return index ? std::optional(string_at(*index)) : std::nullopt;
  };
  linkage_.soname = text_of(DT_SONAME);
  linkage_.rpath = text_of(DT_RPATH);
  linkage_.runpath = text_of(DT_RUNPATH);
  for (const DynamicEntry& entry : dynamic_) {
    if (entry.tag != DT_NEEDED && !is_filter(entry)) continue;
    std::string name = name_at(entry.value);
    if (is_filter(entry)) {
      filters_.push_back({std::move(name), entry.tag == DT_AUXILIARY});
    } else {
      linkage_.needed.push_back(std::move(name));
    }
  }
  if (const Segment* interpreter = find_segment(PT_INTERP); interpreter && interpreter->file_size != 0) {
    linkage_.interpreter = source_->read_string(interpreter->offset, kLongestName);
  }
  // With no PT_GNU_STACK, the loader assumes the architecture's default.
  const Segment* stack = find_segment(PT_GNU_STACK);
  const bool by_default = identity_.machine == EM_X86_64 || identity_.machine == EM_386 ||
                          identity_.machine == EM_ARM || identity_.machine == EM_S390;
  linkage_.executable_stack = stack != nullptr ? (stack->flags & PF_X) != 0 : by_default;
}

void File::read_version_needs() {
  std::uint64_t budget = kMostVersions;
  const auto record_at = [&](std::uint64_t address) {
    if (budget-- == 0) damaged("its version needs have no end");
    return read_at_address(address, sizeof(Elf64_Verneed));  // Both records have 16 bytes in both classes.
  };
  for (std::uint64_t address = find_tag(DT_VERNEED).value_or(0); address != 0;) {
    const std::string record = record_at(address);
    VersionNeed need{.library = name_at(load(record, 4, 4)), .versions = {}, .address = address};
    for (std::uint64_t at = address, step = load(record, 8, 4); step != 0;) {
      at += step;
      const std::string version = record_at(at);
      need.versions.push_back({.name = name_at(load(version, 8, 4)),
                               .index = static_cast<std::uint16_t>(load(version, 6, 2) & 0x7FFFU),
                               .weak = (load(version, 4, 2) & VER_FLG_WEAK) != 0,
                               .name_index = load(version, 8, 4)});
      step = load(version, 12, 4);
    }
    version_needs_.push_back(std::move(need));
    const std::uint64_t next = load(record, 12, 4);
    address = next == 0 ? 0 : address + next;
  }
}

const Segment* File::find_segment(std::uint64_t type) const {
  return find_by(segments_, type, &Segment::type);
}

const Section* File::find_section(std::string_view name) const {
  return find_by(sections_, name, &Section::name);
}

std::optional<std::uint64_t> File::find_tag(std::uint64_t tag) const {
  std::optional<std::uint64_t> value;
  for (const DynamicEntry& entry : dynamic_) {
    if (entry.tag == tag) value = entry.value;  // The last one wins, as in the loader.
  }
  return value;
}

bool File::is_program() const {
  if (identity_.type == ET_EXEC || (find_tag(DT_FLAGS_1).value_or(0) & DF_1_PIE) != 0) return true;
  // Linkers older than DF_1_PIE give a program an interpreter and DT_DEBUG; libc has only the first.
  return linkage_.interpreter && !linkage_.soname && find_tag(DT_DEBUG);
}

io::Range File::overlay() const {
  const std::uint64_t size = source_->size();
  const std::uint64_t end = Described(*this, size).end;
  const bool is_padding = size - end < kSmallestPage &&
                          source_->read(end, size - end).find_first_not_of('\0') == std::string::npos;
  return is_padding ? io::Range{size, 0} : io::Range{end, size - end};
}

const io::SourcePtr& File::strings() const {
  if (!strings_ || strings_->size() == 0) damaged("it has no dynamic string table");
  return strings_;
}

std::string File::string_at(std::uint64_t index) const {
  if (index >= strings()->size())
    damaged(fmt::format("string {:#x} lies outside the dynamic string table", index));
  return strings_->read_string(index, kLongestSearchPath);
}

std::string File::name_at(std::uint64_t index) const {
  std::string name = string_at(index);
  if (name.size() > kLongestName) damaged(fmt::format("the name at string {:#x} is too long", index));
  return name;
}

std::uint64_t File::load(std::string_view record, std::size_t at, std::size_t width) const {
  return io::load(record, at, width, identity_.big_endian);
}

std::string File::encode(std::uint64_t value, std::size_t width) const {
  return io::encode(value, width, identity_.big_endian);
}

}  // namespace rocwheel::elf
