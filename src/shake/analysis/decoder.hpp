#pragma once

// x86-64 instructions, through Capstone. It is asked once for each run of prefixes, opcode, ModRM and SIB,
// since those decide all that is needed here, and it takes fifty times as long as a look in the table.

#include <array>

#include "shake/analysis/image.hpp"

struct cs_insn;

namespace rocwheel::shake {

struct Instruction {
  enum class Flow : std::uint8_t { onward, padding, system_call, call, branch, jump, stop };
  /// What its distance from the next instruction leads to, if it has one.
  enum class Operand : std::uint8_t { none, destination, memory, address };

  std::uint8_t size = 0;  ///< 0 if the bytes are no instruction.
  Flow flow = Flow::onward;
  Operand operand = Operand::none;
  std::uint8_t distance_at = 0, distance_size = 0;

  bool operator==(const Instruction&) const = default;

  [[nodiscard]] bool transfers() const {
    return flow == Flow::call || flow == Flow::branch || flow == Flow::jump;
  }
  /// `code` starts with it, and lies at `address`.
  [[nodiscard]] Address target(std::string_view code, Address address) const {
    return address + size + load_distance(code, distance_at, distance_size);
  }
};

/// A call, with those of its first two arguments that are known to be addresses in the library.
struct Call {
  Address callee = 0;  ///< Or the word through which it is called.
  std::array<std::optional<Address>, 2> arguments;
};

class Decoder {
 public:
  Decoder();
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder();

  static std::string version();

  Instruction decode(std::string_view code);
  /// The calls and jumps of a function that decodes.
  std::vector<Call> list_calls(std::string_view code, Address address);

 private:
  bool ask_capstone(std::string_view code);
  Instruction learn(std::string_view code);

  std::size_t capstone_ = 0;
  cs_insn* answer_ = nullptr;
  std::vector<Instruction> known_;
  /// A trie over the bytes. Each entry is 0, or an index of `known_`, or that of the next node.
  std::vector<std::array<std::uint16_t, 256>> trie_;
};

}  // namespace rocwheel::shake
