// A removed export keeps its name, and is pointed into an appended segment:
//
//   handler | addresses | messages | call handler | call handler | ...
//
// The handler finds the symbol whose value is that of the call. It uses system calls alone, since the library
// may import nothing that prints.

#include "formats/elf/erase.hpp"

#include <elf.h>

#include <ranges>

#include "formats/elf/editor.hpp"
#include "formats/elf/records.hpp"
#include "formats/elf/symbols.hpp"
#include "io/splice.hpp"
#include "formats/elf/tail.hpp"

namespace rocwheel::elf {
namespace {

using namespace std::string_view_literals;

constexpr char kBreakpoint = '\xCC', kReturn = '\xC3', kCall = '\xE8';
constexpr std::uint64_t kCallSize = 5;

/// The addresses that follow it are its own table's, the symbols', their names' and the two messages'.
constexpr std::string_view kHandler =
    "\x48\x8D\x1D\x83\x00\x00\x00"  // lea table(%rip),%rbx
    "\x48\x89\xDD"                  // mov %rbx,%rbp
    "\x48\x2B\x2B"                  // sub (%rbx),%rbp    (where the library was loaded)
    "\x58"                          // pop %rax
    "\x48\x29\xE8"                  // sub %rbp,%rax
    "\x48\x83\xE8\x05"              // sub $5,%rax    (the value of the caller's symbol)
    "\x48\x8B\x4B\x08"              // mov 8(%rbx),%rcx
    "\x48\x01\xE9"                  // add %rbp,%rcx
    "\x48\x83\xC1\x18"              // find: add $24,%rcx
    "\x48\x39\x41\x08"              // cmp %rax,8(%rcx)
    "\x75\xF6"                      // jne find
    "\x44\x8B\x21"                  // mov (%rcx),%r12d
    "\x4C\x03\x63\x10"              // add 16(%rbx),%r12    (its name)
    "\x48\x8B\x73\x18"              // mov 24(%rbx),%rsi
    "\xE8\x3A\x00\x00\x00"          // call print
    "\x4C\x89\xE6"                  // mov %r12,%rsi
    "\xE8\x32\x00\x00\x00"          // call print
    "\x48\x8B\x73\x20"              // mov 32(%rbx),%rsi
    "\xE8\x29\x00\x00\x00"          // call print
    "\x4C\x89\xE6"                  // mov %r12,%rsi
    "\xE8\x21\x00\x00\x00"          // call print
    "\x6A\x0A"                      // push $10    (a line feed)
    "\x48\x89\xE6"                  // mov %rsp,%rsi
    "\xE8\x1A\x00\x00\x00"          // call write
    "\xB8\xBA\x00\x00\x00"          // mov $186,%eax    (gettid)
    "\x0F\x05"                      // syscall
    "\x89\xC7"                      // mov %eax,%edi
    "\xBE\x06\x00\x00\x00"          // mov $6,%esi    (SIGABRT)
    "\xB8\xC8\x00\x00\x00"          // mov $200,%eax    (tkill)
    "\x0F\x05"                      // syscall
    "\x0F\x0B"                      // ud2
    "\x48\x01\xEE"                  // print: add %rbp,%rsi
    "\x31\xD2"                      // write: xor %edx,%edx
    "\xFF\xC2"                      // count: inc %edx
    "\x80\x3C\x16\x00"              // cmpb $0,(%rsi,%rdx)
    "\x75\xF8"                      // jne count
    "\xBF\x02\x00\x00\x00"          // mov $2,%edi
    "\xB8\x01\x00\x00\x00"          // mov $1,%eax    (write)
    "\x0F\x05"                      // syscall
    "\xC3"sv;                       // ret

/// A source with ranges of it filled. A splice would read its source once for each range.
class FilledSource final : public io::Source {
 public:
  struct Fill {
    io::Range range;
    char byte;
  };

  /// `fills` are in ascending order, and do not overlap.
  FilledSource(io::SourcePtr base, std::vector<Fill> fills)
      : Source(base->name(), base->size()), base_(std::move(base)), fills_(std::move(fills)) {}

 private:
  void fill(std::uint64_t offset, std::span<char> out) const override {
    base_->read_into(offset, out);
    const std::uint64_t end = offset + out.size();
    auto next =
        std::ranges::upper_bound(fills_, offset, {}, [](const Fill& each) { return each.range.end(); });
    for (; next != fills_.end() && next->range.offset < end; ++next) {
      const std::uint64_t from = std::max(offset, next->range.offset);
      std::ranges::fill(out.subspan(from - offset, std::min(end, next->range.end()) - from), next->byte);
    }
  }

  io::SourcePtr base_;
  std::vector<Fill> fills_;
};

io::SourcePtr fill_ranges(const File& file, const io::SourcePtr& base, const std::vector<io::Range>& ranges,
                          char byte) {
  std::vector<FilledSource::Fill> fills;
  for (const io::Range& range : ranges)
    fills.push_back({{file.offset_of(range.offset, range.size), range.size}, byte});
  std::ranges::sort(fills, {}, [](const FilledSource::Fill& each) { return each.range.offset; });
  for (std::size_t i = 1; i < fills.size(); ++i) {
    if (fills[i].range.offset < fills[i - 1].range.end())
      file.damaged("two of its segments share their bytes");
  }
  return std::make_shared<FilledSource>(base, std::move(fills));
}

/// The new segment up to its first call.
std::string make_handler(const File& file, std::uint64_t address, const Farewell& farewell) {
  constexpr std::uint64_t kTableSize = 5 * 8;
  const std::uint64_t table = address + kHandler.size();
  std::string code(kHandler);
  for (const std::uint64_t place :
       {table, file.find_tag(DT_SYMTAB).value_or(0), file.find_tag(DT_STRTAB).value_or(0), table + kTableSize,
        table + kTableSize + farewell.before.size() + 1})
    code += io::encode(place, 8);
  return code + farewell.before + '\0' + farewell.between + '\0';
}

/// Describes `code`, which `body` ends with, in the spare program header and in a new section header.
void describe_code(const File& file, const Segment& code, io::Splice& body) {
  const Identity& id = file.identity();
  body.patch(file.segment_table_offset() + (file.segments().size() - 1) * kSegmentForm.size(id),
             kSegmentForm.encode(id, code));
  const Section* text = file.find_section(".text");
  if (text == nullptr || file.sections().size() + 1 >= SHN_LORESERVE) return;
  std::vector<Section> sections = file.sections();
  sections.push_back({.name_offset = text->name_offset,
                      .type = SHT_PROGBITS,
                      .flags = SHF_ALLOC | SHF_EXECINSTR,
                      .address = code.address,
                      .offset = code.offset,
                      .size = code.file_size,
                      .alignment = 1});
  body.pad_to(io::align_up(body.size(), 8));
  body.patch(header::kSectionTable.at(id), header::kSectionTable.encode(id, body.size()));
  body.patch(header::kSectionCount.at(id), header::kSectionCount.encode(id, sections.size()));
  body.append(kSectionForm.encode(id, sections));
}

/// Calls `edit` on the record of each of the symbols.
void edit_symbols(const File& file, std::string& table, const std::vector<std::uint64_t>& indices,
                  const std::function<void(std::string&)>& edit) {
  const std::size_t size = symbol::size(file.identity());
  for (const std::uint64_t index : indices) {
    if (index >= table.size() / size) file.damaged("its symbols changed while it was being read");
    std::string record = table.substr(index * size, size);
    edit(record);
    table.replace(index * size, size, record);
  }
}

void append_farewells(const File& file, const std::vector<std::uint64_t>& exports, const Farewell& farewell,
                      std::string& symbols, io::Splice& body) {
  const Identity& id = file.identity();
  const std::uint64_t alignment = load_alignment(file);
  const Segment& tail = *std::ranges::find(file.segments() | std::views::reverse, PT_LOAD, &Segment::type);
  const std::uint64_t offset = io::align_up(body.size(), kSmallestPage);
  const std::uint64_t address = io::align_up(tail.address + tail.memory_size, alignment) + offset % alignment;
  std::string code = make_handler(file, address, farewell);
  edit_symbols(file, symbols, exports, [&](std::string& record) {
    symbol::kValue.set(id, record, address + code.size());
    symbol::kSize.set(id, record, kCallSize);
    code += kCall + io::encode(-(code.size() + kCallSize), 4);
  });
  const Segment segment{.type = PT_LOAD,
                        .flags = PF_R | PF_X,
                        .offset = offset,
                        .address = address,
                        .physical = address,
                        .file_size = code.size(),
                        .memory_size = code.size(),
                        .alignment = alignment};
  body.pad_to(offset);
  body.append(std::move(code));
  describe_code(file, segment, body);
}

}  // namespace

io::SourcePtr erase(const File& original, const Erasure& erasure, const Farewell& farewell) {
  if (erasure.is_empty()) return original.source();
  const bool has_farewells = !erasure.removed_exports.empty();
  const File file(has_farewells ? rewrite_with_room(original, {original.linkage()}, 1) : original.source());
  const Identity& id = file.identity();
  io::Splice body;
  body.append(
      fill_ranges(file, fill_ranges(file, file.source(), erasure.code, kBreakpoint), erasure.data, 0));
  for (const std::uint64_t address : erasure.returns) body.patch(file.offset_of(address, 1), {kReturn});

  if (has_farewells || !erasure.unused_imports.empty()) {
    const std::uint64_t table = file.find_tag(DT_SYMTAB).value_or(0);
    std::string symbols = file.read_at_address(table, count_symbols(file) * symbol::size(id));
    edit_symbols(file, symbols, erasure.unused_imports, [&](std::string& record) {
      symbol::kInfo.set(id, record, STB_WEAK << 4U | (symbol::kInfo.get(id, record) & 0xFU));
    });
    if (has_farewells) append_farewells(file, erasure.removed_exports, farewell, symbols, body);
    body.patch(file.offset_of(table, symbols.size()), symbols);
  }
  return body.finish(file.source()->name());
}

}  // namespace rocwheel::elf
