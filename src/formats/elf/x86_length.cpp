#include "formats/elf/x86_length.hpp"

#include <cstdint>

namespace rocwheel::elf {
namespace {

// What follows each opcode, after the maps in the processors' manuals:
//   .  nothing     m  ModRM                     x  no instruction
//   b  one byte    B  ModRM and one byte        p  it is a prefix, or r for REX
//   z  2 or 4      Z  ModRM, and 2 or 4         *  another map follows
//   w  2    e  3    d  4    o  an address    v  2, 4 or 8    t, T  as B, Z for TEST, and else as m
// clang-format off
constexpr std::string_view kFirstMap =
    "mmmmbzxxmmmmbzx*" "mmmmbzxxmmmmbzxx" "mmmmbzpxmmmmbzpx" "mmmmbzpxmmmmbzpx"
    "rrrrrrrrrrrrrrrr" "................" "xx*mppppzZbB...." "bbbbbbbbbbbbbbbb"
    "BZxBmmmmmmmmmmmm" "..........x....." "oooo....bz......" "bbbbbbbbvvvvvvvv"
    "BBw.**BZe.w..bx." "mmmmxxx.mmmmmmmm" "bbbbbbbbddxb...." "p.pp..tT......mm";
constexpr std::string_view kSecondMap =
    "mmmmx.....x.xm.B" "mmmmmmmmmmmmmmmm" "mmmmxxxxmmmmmmmm" "......x.*x*xxxxx"
    "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "BBBBmmm.mmxxmmmm"
    "dddddddddddddddd" "mmmmmmmmmmmmmmmm" "...mBmmm...mBmmm" "mmmmmmmmmmBmmmmm"
    "mmBmBBBm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm";
// clang-format on
static_assert(kFirstMap.size() == 256 && kSecondMap.size() == 256);

constexpr std::size_t kLongestInstruction = 15;

class InstructionReader {
 public:
  explicit InstructionReader(std::string_view code) : code_(code.substr(0, kLongestInstruction)) {}

  std::size_t measure() {
    const char form = read_opcode();
    if (form == 'x' || form == '*') return 0;
    const bool has_modrm = std::string_view("mBZtT").find(form) != std::string_view::npos;
    const unsigned modrm = has_modrm ? read_modrm() : 0;
    const bool is_test = (modrm & 0x30U) == 0;
    if ((form != 't' && form != 'T') || is_test) at_ += measure_immediate(form);
    return at_ <= code_.size() ? at_ : 0;
  }

 private:
  /// Past the end it gives zeros, which end any instruction.
  unsigned next() { return at_++ < code_.size() ? static_cast<std::uint8_t>(code_[at_ - 1]) : 0; }

  char read_opcode() {
    unsigned byte = next();
    for (; kFirstMap[byte] == 'p' || kFirstMap[byte] == 'r'; byte = next()) {
      is_narrow_ = is_narrow_ || byte == 0x66;
      has_short_address_ = has_short_address_ || byte == 0x67;
      is_wide_ = (byte & 0xF8U) == 0x48;
    }
    switch (byte) {
      case 0x0F:
        byte = next();
        if (kSecondMap[byte] != '*') return kSecondMap[byte];
        return read_in_map(byte == 0x38 ? 2 : 3, 0);
      case 0xC5:
        return read_in_map(1, 1);
      case 0xC4:
        return read_in_map(next() & 0x1FU, 1);
      case 0x62:
        return read_in_map(next() & 7U, 2);
      default:
        return kFirstMap[byte];
    }
  }

  /// After VEX or EVEX, of which `rest` bytes are left.
  char read_in_map(unsigned map, std::size_t rest) {
    at_ += rest;
    const unsigned opcode = next();
    if (map == 1) return opcode == 0x77 ? '.' : kSecondMap[opcode] == 'B' ? 'B' : 'm';
    if (map == 3) return 'B';
    return map == 2 || map == 5 || map == 6 ? 'm' : 'x';
  }

  unsigned read_modrm() {
    const unsigned modrm = next();
    const unsigned mode = modrm >> 6U;
    if (mode == 3) return modrm;
    const unsigned base = ((modrm & 7U) == 4 ? next() : modrm) & 7U;
    if (mode == 1) at_ += 1;
    if (mode == 2 || (mode == 0 && base == 5)) at_ += 4;
    return modrm;
  }

  [[nodiscard]] std::size_t measure_immediate(char form) const {
    const std::size_t operand = is_narrow_ && !is_wide_ ? 2 : 4;
    switch (form) {
      case 'b':
      case 'B':
      case 't':
        return 1;
      case 'w':
        return 2;
      case 'e':
        return 3;
      case 'd':
        return 4;
      case 'z':
      case 'Z':
      case 'T':
        return operand;
      case 'v':
        return is_wide_ ? 8 : operand;
      case 'o':
        return has_short_address_ ? 4 : 8;
      default:
        return 0;
    }
  }

  std::string_view code_;
  std::size_t at_ = 0;
  bool is_narrow_ = false, is_wide_ = false, has_short_address_ = false;
};

}  // namespace

std::size_t measure_instruction(std::string_view code) { return InstructionReader(code).measure(); }

}  // namespace rocwheel::elf
