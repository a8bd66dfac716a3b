#include "shake/analysis/frames.hpp"

#include <set>

namespace rocwheel::shake {
namespace {

// A pointer's encoding has its form in the low four bits, and what it is relative to in the next three.
constexpr unsigned kOmitted = 0xFF, kFormMask = 0x0F, kBaseMask = 0x70, kFromHere = 0x10;

class Cursor {
 public:
  Cursor(const Image& image, Address start) : image_(image), at_(start) {}

  [[nodiscard]] Address at() const { return at_; }
  void seek(Address address) { at_ = address; }

  unsigned byte() {
    constexpr std::uint64_t kWindow = 256;
    if (at_ - start_ >= window_.size()) {
      start_ = at_;
      window_ = image_.peek(at_, kWindow);
      if (window_.empty()) throw NotUnderstood(fmt::format("an unwind table passes its end at {:#x}", at_));
    }
    return static_cast<unsigned char>(window_[at_++ - start_]);
  }

  std::uint64_t fixed(unsigned width, bool is_signed = false) {
    std::uint64_t value = 0;
    for (unsigned i = 0; i < width; ++i) value |= std::uint64_t{byte()} << 8 * i;
    return is_signed ? extend(value, 8 * width) : value;
  }

  std::uint64_t leb128(bool is_signed = false) {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const unsigned next = byte();
      value |= std::uint64_t{next & 0x7FU} << shift;
      if (next < 0x80) return is_signed ? extend(value, std::min(shift + 7, 64U)) : value;
    }
    throw NotUnderstood(fmt::format("a number in an unwind table has no end at {:#x}", at_));
  }

  std::uint64_t number(unsigned encoding) {
    const bool is_signed = (encoding & 8U) != 0;
    return (encoding & 7U) == 1 ? leb128(is_signed) : fixed(width_of(encoding), is_signed);
  }

  /// 0 for a null pointer. For an indirect one, the address of the word that holds it.
  Address pointer(unsigned encoding) {
    if (encoding == kOmitted) return 0;
    const Address here = at_;
    const std::uint64_t value = number(encoding);
    if ((encoding & kBaseMask) != kFromHere)
      throw NotUnderstood("its unwind tables are not position-independent");
    return value == 0 ? 0 : here + value;
  }

  static unsigned width_of(unsigned encoding) {
    const unsigned form = encoding & 7U;
    if (form == 1 || form > 4)
      throw NotUnderstood(fmt::format("an unwind table has the unknown encoding {:#x}", encoding));
    return form == 0 ? 8 : 1U << (form - 1);
  }

 private:
  static std::uint64_t extend(std::uint64_t value, unsigned bits) {
    const std::uint64_t sign = std::uint64_t{1} << (bits - 1);
    return (value ^ sign) - sign;
  }

  const Image& image_;
  Address at_, start_ = 0;
  std::string window_;
};

/// A common information entry.
struct Common {
  bool has_augmentation = false;
  unsigned code_encoding = 0, table_encoding = kOmitted;
  Address personality = 0;
};

Common read_common(Cursor& cursor) {
  const unsigned version = cursor.byte();
  std::string letters;
  while (const unsigned letter = cursor.byte()) letters += static_cast<char>(letter);
  cursor.leb128();  // The alignments of code and data, and the register of the return address.
  cursor.leb128();
  static_cast<void>(version == 1 ? cursor.byte() : cursor.leb128());
  Common common{.has_augmentation = letters.starts_with('z')};
  if ((version != 1 && version != 3) || letters.find_first_not_of("zRPLS") != std::string::npos)
    throw NotUnderstood("its unwind tables are of an unknown kind");
  for (const char letter : letters) {
    if (letter == 'z') cursor.leb128();
    if (letter == 'R') common.code_encoding = cursor.byte();
    if (letter == 'L') common.table_encoding = cursor.byte();
    if (letter == 'P') common.personality = cursor.pointer(cursor.byte());
  }
  return common;
}

Frame read_frame(Cursor& cursor, const Common& common, Address end) {
  Frame frame{.personality = common.personality};
  frame.range.offset = cursor.pointer(common.code_encoding);
  frame.range.size = cursor.number(common.code_encoding & kFormMask);
  if (common.has_augmentation) {
    const std::uint64_t size = cursor.leb128();
    const Address after = cursor.at() + size;
    if (size != 0) frame.exception_table = cursor.pointer(common.table_encoding);
    cursor.seek(after);
  }
  if (cursor.at() > end) throw NotUnderstood("an entry of its unwind tables is too short");
  frame.rules = {cursor.at(), end - cursor.at()};
  frame.moves_stack = frame.rules.size != 0 && cursor.byte() != 0;
  return frame;
}

/// The numbers of the types that a chain of actions names. They count backwards from `types`, where the lists
/// of exception specifications start.
void follow_actions(Cursor& cursor, Address action, Address types, std::set<Address>& seen,
                    std::set<std::uint64_t>& numbers) {
  while (seen.insert(action).second) {
    cursor.seek(action);
    const std::uint64_t filter = cursor.leb128(true);
    action = cursor.at();
    const std::uint64_t step = cursor.leb128(true);
    if (static_cast<std::int64_t>(filter) > 0) numbers.insert(filter);
    if (static_cast<std::int64_t>(filter) < 0) {
      cursor.seek(types - filter - 1);
      while (const std::uint64_t number = cursor.leb128()) numbers.insert(number);
    }
    if (step == 0) return;
    action += step;
  }
}

}  // namespace

std::vector<Frame> read_frames(const Image& image) {
  const elf::Section* section = image.file().find_section(".eh_frame");
  if (section == nullptr) throw NotUnderstood("it has no unwind tables, which say where its functions are");
  std::vector<Frame> frames;
  std::map<Address, Common> commons;
  Cursor cursor(image, section->address);
  while (io::Range{section->address, section->size}.holds(cursor.at() + 3)) {
    const Address start = cursor.at();
    const std::uint64_t size = cursor.fixed(4);
    if (size == 0) continue;
    const Address end = cursor.at() + size;
    if (end - section->address > section->size)
      throw NotUnderstood("an entry of its unwind tables is too long");
    if (const std::uint64_t back = cursor.fixed(4); back == 0) {
      commons[start] = read_common(cursor);
    } else {
      const auto common = commons.find(start + 4 - back);
      if (common == commons.end()) throw NotUnderstood("an entry of its unwind tables has no common part");
      const Frame frame = read_frame(cursor, common->second, end);
      if (frame.range.size != 0 && image.is_code(frame.range.offset)) frames.push_back(frame);
    }
    cursor.seek(end);
  }
  std::ranges::stable_sort(frames, {}, [](const Frame& frame) { return frame.range.offset; });
  Address end = 0;
  for (const Frame& frame : frames) {
    const io::Range room = image.region_at(frame.range.offset)->range;
    if (frame.range.offset < end || frame.range.size > room.end() - frame.range.offset)
      throw NotUnderstood(fmt::format("its functions overlap at {:#x}", frame.range.offset));
    end = frame.range.end();
  }
  return frames;
}

ExceptionTable read_exception_table(const Image& image, const Frame& frame) {
  ExceptionTable table;
  Cursor cursor(image, frame.exception_table);
  const Address stated_base = cursor.pointer(cursor.byte());
  const Address base = stated_base != 0 ? stated_base : frame.range.offset;
  const unsigned type_encoding = cursor.byte();
  const std::uint64_t to_types = type_encoding == kOmitted ? 0 : cursor.leb128();
  const Address types = cursor.at() + to_types;
  const unsigned site_encoding = cursor.byte();
  const std::uint64_t sites_size = cursor.leb128();
  const Address actions = cursor.at() + sites_size;

  std::set<Address> first_actions, seen;
  while (cursor.at() < actions) {
    cursor.number(site_encoding);  // Where the calls start, and how far they go.
    cursor.number(site_encoding);
    if (const std::uint64_t pad = cursor.number(site_encoding)) table.landing_pads.push_back(base + pad);
    if (const std::uint64_t action = cursor.leb128()) first_actions.insert(actions + action - 1);
  }
  if (type_encoding == kOmitted) return table;
  std::set<std::uint64_t> numbers;
  for (const Address action : first_actions) follow_actions(cursor, action, types, seen, numbers);
  for (const std::uint64_t number : numbers) {
    cursor.seek(types - number * Cursor::width_of(type_encoding));
    if (const Address type = cursor.pointer(type_encoding)) table.types.push_back(type);
  }
  return table;
}

}  // namespace rocwheel::shake
