#include "formats/pe/editor.hpp"

#include <bit>
#include <cstring>

#include "formats/pe/fields.hpp"
#include "io/splice.hpp"

namespace rocwheel::pe {
namespace {

/// The sum of the file's 16-bit words with the carries folded in, plus its size.
std::uint64_t checksum(const io::Source& image) {
  static_assert(std::endian::native == std::endian::little);
  std::uint64_t sum = 0;
  std::string block;
  for (std::uint64_t at = 0; at < image.size(); at += 256 * io::kKiB) {
    block.resize(std::min(256 * io::kKiB, image.size() - at));
    image.read_into(at, block);
    block.resize(io::align_up(block.size(), 4));
    for (std::size_t i = 0; i < block.size(); i += 4) {  // Folding makes wider words come to the same.
      std::uint32_t word = 0;
      std::memcpy(&word, &block[i], 4);
      sum += word;
    }
  }
  while (sum > 0xFFFF) sum = (sum & 0xFFFFU) + (sum >> 16U);
  return sum + image.size();
}

/// Collects changes by their offsets in the old file, and lays the new file out at the end.
class Editor {
 public:
  Editor(const File& file, io::SourcePtr content) : file_(file), content_(std::move(content)) {
    sections_end_ = file.field(kHeadersSize, 4);
    for (const Section& section : file.sections()) {
      if (section.file_size != 0) sections_end_ = std::max(sections_end_, section.offset + section.file_size);
    }
    if (sections_end_ > content_->size()) file.damaged("its headers pass the end of the file");
  }

  void set(std::uint64_t offset, std::size_t width, std::uint64_t value) {
    patches_[offset] = io::encode(value, width);
  }

  /// Finds room for `names`, and returns their address.
  std::uint64_t place(const std::string& names) {
    const std::optional<std::uint64_t> address = place_in_padding(names);
    return address ? *address : place_in_new_section(names, kReadable);
  }

  [[nodiscard]] std::uint64_t address_of_new_section() const {
    std::uint64_t address = 0;
    for (const Section& section : file_.sections())
      address = std::max(address, section.address + section.memory_size);
    return io::align_up(address, alignment(kSectionAlignment));
  }

  /// The loader writes the addresses that it finds into it.
  void place_import_table(const std::string& table, std::uint64_t size) {
    const std::uint64_t field = file_.field_offset(file_.directory_field(kImports));
    set(field, 4, place_in_new_section(table, kReadable | kWritable));
    set(field + 4, 4, size);
  }

  /// The table of bound imports names the old DLLs. It only saves time, so it can go.
  void unbind() {
    if (file_.directory(kBoundImports).size != 0)
      set(file_.field_offset(file_.directory_field(kBoundImports)), 8, 0);
  }

  io::SourcePtr finish() {
    const std::uint64_t end = remove_signature();
    const std::uint64_t headers_end = file_.field(kHeadersSize, 4);
    follow_file_offsets();
    const bool had_checksum = file_.field(kChecksum, 4) != 0;
    set(file_.field_offset(kChecksum), 4, 0);

    io::Splice image;
    image.append(content_, {0, headers_end});
    image.append_zeros(header_growth_);
    image.append(content_, {headers_end, sections_end_ - headers_end});
    image.append(new_section_);
    image.append(content_, {sections_end_, end - sections_end_});
    for (const auto& [offset, bytes] : patches_) image.patch(shifted(offset), bytes);
    if (!new_header_.empty()) image.patch(table_end(), new_header_);
    if (had_checksum) image.patch(file_.field_offset(kChecksum), io::encode(checksum(*image.finish("")), 4));
    return image.finish(content_->name());
  }

 private:
  [[nodiscard]] std::uint64_t header_of(std::size_t section) const {
    return file_.section_table_offset() + section * kSectionSize;
  }
  [[nodiscard]] std::uint64_t table_end() const { return header_of(file_.sections().size()); }

  [[nodiscard]] std::uint64_t shifted(std::uint64_t offset) const {
    if (offset < file_.field(kHeadersSize, 4)) return offset;
    return offset + header_growth_ + (offset >= sections_end_ ? new_section_.size() : 0);
  }

  [[nodiscard]] bool is_zero(std::uint64_t offset, std::uint64_t size) const {
    return content_->read(offset, size).find_first_not_of('\0') == std::string::npos;
  }

  [[nodiscard]] std::uint64_t alignment(std::size_t field) const {
    const std::uint64_t value = file_.field(field, 4);
    if (!std::has_single_bit(value) || value > 16 * io::kMiB)
      file_.damaged("an alignment is not a power of two");
    return value;
  }

  std::optional<std::uint64_t> place_in_padding(const std::string& names) {
    for (std::size_t i = 0; i < file_.sections().size(); ++i) {
      const Section& section = file_.sections()[i];
      const std::uint64_t room =
          std::min(section.file_size, io::align_up(section.memory_size, alignment(kSectionAlignment)));
      // A tool that reads device code takes all of that section for bundles.
      if ((section.flags & (kReadable | kExecutable | kDiscardable)) != kReadable ||
          section.name.starts_with(".hip") || !io::fits(section.memory_size, names.size(), room) ||
          !is_zero(section.offset + section.memory_size, names.size())) {
        continue;
      }
      patches_[section.offset + section.memory_size] = names;
      set(header_of(i) + kSectionMemorySize, 4, section.memory_size + names.size());
      return section.address + section.memory_size;
    }
    return std::nullopt;
  }

  void make_room_for_header() {
    const std::uint64_t headers_end = file_.field(kHeadersSize, 4);
    if (table_end() > headers_end) file_.damaged("its section table passes the end of its headers");
    const std::uint64_t room = std::min<std::uint64_t>(headers_end - table_end(), kSectionSize);
    if (room < kSectionSize) header_growth_ = io::align_up(kSectionSize, alignment(kFileAlignment));
    const bool unused = is_zero(table_end(), room) || file_.directory(kBoundImports).offset == table_end();
    if (!unused || headers_end + header_growth_ > file_.sections().front().address) {
      fail("{}: it has no room for new import names. Repair it with --no-mangle-all", content_->name());
    }
    set(file_.field_offset(kHeadersSize), 4, headers_end + header_growth_);
  }

  std::uint64_t place_in_new_section(const std::string& names, std::uint64_t access) {
    make_room_for_header();
    const std::uint64_t address = address_of_new_section();
    const std::uint64_t gap = io::align_up(sections_end_, alignment(kFileAlignment)) - sections_end_;
    const std::uint64_t size = io::align_up(names.size(), alignment(kFileAlignment));
    if (std::max(address, content_->size()) + gap + size > UINT32_MAX ||
        file_.sections().size() >= UINT16_MAX) {
      file_.damaged("it is too large for another section");
    }
    new_section_ = std::string(gap, '\0') + names;
    new_section_.resize(gap + size);

    new_header_ = ".rocwhl";
    new_header_.resize(kSectionSize);
    io::store(new_header_, kSectionMemorySize, 4, names.size());
    io::store(new_header_, kSectionAddress, 4, address);
    io::store(new_header_, kSectionFileSize, 4, size);
    io::store(new_header_, kSectionOffset, 4, sections_end_ + header_growth_ + gap);
    io::store(new_header_, kSectionFlags, 4, kInitialisedData | access);
    set(file_.field_offset(kSectionCount), 2, file_.sections().size() + 1);
    set(file_.field_offset(kImageSize), 4,
        io::align_up(address + names.size(), alignment(kSectionAlignment)));
    return address;
  }

  /// Most of a PE file goes by address. These few things go by file offset.
  void follow_file_offsets() {
    if (new_section_.empty()) return;
    const auto follow = [&](std::uint64_t offset) {
      const std::uint64_t value = io::load(content_->read(offset, 4), 0, 4);
      if (value != 0) set(offset, 4, shifted(value));
    };
    follow(file_.field_offset(kSymbolTable));
    for (std::size_t i = 0; i < file_.sections().size(); ++i) {
      if (file_.sections()[i].file_size != 0) follow(header_of(i) + kSectionOffset);
    }
    const io::Range debug = file_.directory(kDebug);
    for (std::uint64_t at = 0; at + 28 <= std::min<std::uint64_t>(debug.size, 64 * io::kKiB); at += 28) {
      follow(file_.offset_of(debug.offset + at + 24, 4));
    }
  }

  /// Returns where the file now ends.
  std::uint64_t remove_signature() {
    const io::Range signature = file_.directory(kCertificates);  // Unlike the others, a file offset.
    if (signature.size == 0) return content_->size();
    set(file_.field_offset(file_.directory_field(kCertificates)), 8, 0);
    return signature.offset >= sections_end_ && signature.end() == content_->size() ? signature.offset
                                                                                    : content_->size();
  }

  const File& file_;
  io::SourcePtr content_;
  std::uint64_t sections_end_ = 0;
  std::map<std::uint64_t, std::string> patches_;
  std::uint64_t header_growth_ = 0;
  std::string new_header_, new_section_;
};

}  // namespace

Strings imported_names(const File& file) { return list_of(find_descriptors(file), &Descriptor::name); }

io::SourcePtr rewrite(const File& file, const Edit& edit) {
  std::string names;
  std::map<std::uint64_t, std::uint64_t> pointers;  // Where each lies, and its name's place in `names`.
  Strings expected;
  for (const Descriptor& field : find_descriptors(file)) {
    const auto renamed = edit.renamed.find(io::lower(field.name));
    const bool changes = renamed != edit.renamed.end() && io::lower(renamed->second) != renamed->first;
    expected.push_back(changes ? renamed->second : field.name);
    if (!changes) continue;
    pointers[field.name_field] = names.size();
    names += renamed->second + '\0';
  }
  const std::optional<std::uint64_t> flags = edit.clear_load_flags ? file.load_flags_offset() : std::nullopt;
  if (names.empty() && !flags) return file.source();

  Editor editor(file, file.source());
  if (flags) editor.set(*flags, 2, 0);
  if (!names.empty()) {
    const std::uint64_t address = editor.place(names);
    for (const auto& [offset, place] : pointers) editor.set(offset, 4, address + place);
    editor.unbind();
  }
  io::SourcePtr result = editor.finish();
  if (imported_names(File(result)) != expected)
    file.damaged("its tables overlap, so an edit does not read back");
  return result;
}

io::SourcePtr add_import(const File& file, const std::string& library, const std::string& symbol) {
  Editor editor(file, file.source());
  const std::uint64_t start = editor.address_of_new_section();
  std::string table;
  for (const Descriptor& old : find_descriptors(file)) {
    if (!old.delayed) table += file.source()->read(old.name_field - kDescriptorName, kDescriptorSize);
  }
  // Ours, the one that ends the table, two lists of one entry and its end, the symbol after its hint, the
  // name.
  const std::size_t ours = table.size();
  const std::size_t lookups = io::align_up(ours + 2 * kDescriptorSize, 8);
  const std::size_t addresses = lookups + 16;
  const std::size_t hint = addresses + 16;
  table.resize(hint + 2);
  table += symbol + '\0';
  io::store(table, ours, 4, start + lookups);
  io::store(table, ours + kDescriptorName, 4, start + table.size());
  io::store(table, ours + kDescriptorName + 4, 4, start + addresses);
  io::store(table, lookups, 4, start + hint);
  io::store(table, addresses, 4, start + hint);
  editor.place_import_table(table + library + '\0', ours + 2 * kDescriptorSize);
  editor.unbind();
  return editor.finish();
}

io::SourcePtr drop_import(const File& file, const std::string& library) {
  const std::vector<Descriptor> descriptors = find_descriptors(file);
  const auto added = std::ranges::find(descriptors, library, &Descriptor::name);
  if (added == descriptors.end()) return file.source();
  Editor editor(file, file.source());
  for (std::size_t at = 0; at < kDescriptorSize; at += 4)
    editor.set(added->name_field - kDescriptorName + at, 4, 0);
  return editor.finish();
}

io::SourcePtr overwrite(const File& file, std::uint64_t offset, const io::SourcePtr& content) {
  return Editor(file, io::replace_bytes(file.source(), offset, content)).finish();
}

}  // namespace rocwheel::pe
