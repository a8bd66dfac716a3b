#pragma once

// A library's functions, and what each refers to.

#include "shake/analysis/decoder.hpp"
#include "shake/analysis/frames.hpp"

namespace rocwheel::shake {

struct Reference {
  enum class Use : std::uint8_t {
    transfer,  ///< A call or a jump, to the address or through the word there.
    access,    ///< It reads or writes there.
    address,   ///< It takes the address, and may go on to anything near it.
    unwind,    ///< Only the unwinder reads there.
  };
  Address target = 0;
  Use use = Use::transfer;
};
using Use = Reference::Use;

struct Function {
  io::Range range;
  const Frame* frame = nullptr;  ///< Null for what lies between frames: padding, data or assembly code.
};

struct Body {
  std::vector<Reference> references;  ///< Those that leave it.
  bool is_decoded = true;             ///< If not, the references are all that its bytes could be.
  bool is_padding = false;
  bool transfers_indirectly = false;
  bool calls_system = false;
};

class Code {
 public:
  Code(const Image& image, Decoder& decoder);

  /// They cover all code but the PLT, in ascending order.
  [[nodiscard]] const std::vector<Function>& functions() const { return functions_; }
  [[nodiscard]] std::optional<std::size_t> find(Address address) const {
    return find_holder(functions_, address);
  }

  Body read(std::size_t index);
  /// Whether execution could start at `address`, as far as the decoding of its function says.
  bool may_enter(Address address);
  /// From now on, the function is read as one that does not decode.
  void distrust(std::size_t index) { states_[index] = State::undecoded; }

  /// Adds where the data at `table` leads, if it is a table of distances.
  void follow_table(Address table, std::vector<Reference>& references);

  /// The word of the GOT that an entry of the PLT jumps through.
  std::optional<Address> slot_of(Address entry);
  std::vector<Call> list_calls(std::size_t index);

 private:
  enum class State : std::uint8_t { unread, decoded, undecoded };

  std::optional<Body> decode(const Function& function, std::string_view bytes);
  Body search(const Function& function, std::string_view bytes);
  void require_small_model(const Function& function, std::string_view bytes, const Body& body) const;
  [[nodiscard]] bool is_end(Address address) const;
  void follow_data_table(Address table, std::vector<Reference>& references) const;
  void follow_label_table(Address table, Address base, std::vector<Reference>& references);
  void add_unwinding(const Frame& frame, Body& body) const;

  const Image& image_;
  Decoder& decoder_;
  std::vector<Frame> frames_;
  std::vector<Function> functions_;
  std::vector<State> states_;
  std::vector<std::vector<bool>> starts_;  ///< For each decoded function, where its instructions start.
  std::map<Address, std::vector<Reference>> tables_;
};

}  // namespace rocwheel::shake
