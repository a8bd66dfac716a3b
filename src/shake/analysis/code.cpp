#include "shake/analysis/code.hpp"

#include <elf.h>

#include <set>

namespace rocwheel::shake {
namespace {

/// A function that takes the addresses of more of its labels jumps to those, and adds nothing to them.
constexpr std::size_t kMostBases = 16;

Use use_of(const Instruction& instruction) {
  if (instruction.transfers()) return Use::transfer;
  return instruction.operand == Instruction::Operand::address ? Use::address : Use::access;
}

/// Whether execution can run off the end of a function whose last instruction is `last`. A function that has
/// set up a frame and ends with a call relies on that not to return: the next would start with its stack
/// amiss.
bool falls_through(const Function& function, Instruction::Flow last) {
  using enum Instruction::Flow;
  if (last == call) return function.frame == nullptr || !function.frame->moves_stack;
  return last != jump && last != stop;
}

/// Calls `visit(place, distance)` for the 32-bit words from `table` on, until it returns false.
template <class Visit>
void for_each_distance(const Image& image, Address table, const Visit& visit) {
  constexpr std::uint64_t kBatch = 64;
  for (Address start = table;; start += kBatch) {
    const std::string words = image.peek(start, kBatch);
    for (std::size_t at = 0; at < kBatch; at += 4) {
      if (at + 4 > words.size() || !visit(start + at, load_distance(words, at, 4))) return;
    }
  }
}

}  // namespace

Code::Code(const Image& image, Decoder& decoder)
    : image_(image), decoder_(decoder), frames_(read_frames(image)) {
  auto frame = frames_.begin();
  for (const Region& region : image.regions()) {
    if (!image.is_code(region.range.offset)) continue;
    Address at = region.range.offset;
    for (; frame != frames_.end() && region.range.holds(frame->range.offset); ++frame) {
      if (at != frame->range.offset) functions_.push_back({{at, frame->range.offset - at}});
      functions_.push_back({frame->range, &*frame});
      at = frame->range.end();
    }
    if (at != region.range.end()) functions_.push_back({{at, region.range.end() - at}});
  }
  states_.resize(functions_.size());
  starts_.resize(functions_.size());
}

/// A function decodes if its instructions fill it exactly, and it refers to itself only where one starts.
/// Data among them would have to pass all of that by chance.
std::optional<Body> Code::decode(const Function& function, std::string_view bytes) {
  Body body;
  std::vector<bool> starts(bytes.size());
  std::vector<Address> inner;
  Instruction::Flow last = Instruction::Flow::padding;
  const std::size_t end = bytes.find_last_not_of('\0') + 1;  // Some linkers pad with zeros.
  for (std::size_t at = 0; at < end;) {
    const std::string_view rest = bytes.substr(at);
    const Instruction next = decoder_.decode(rest);
    if (next.size == 0) return std::nullopt;
    starts[at] = true;
    if (next.flow != Instruction::Flow::padding) last = next.flow;
    body.calls_system = body.calls_system || next.flow == Instruction::Flow::system_call;
    if (next.operand == Instruction::Operand::none) {
      body.transfers_indirectly = body.transfers_indirectly || next.transfers();
    } else {
      const Reference reference{next.target(rest, function.range.offset + at), use_of(next)};
      const bool is_inner = function.range.holds(reference.target);
      if (is_inner && next.operand == Instruction::Operand::memory) return std::nullopt;
      if (is_inner) inner.push_back(reference.target);
      if (!is_inner || reference.use == Use::address) body.references.push_back(reference);
    }
    at += next.size;
  }
  if (!std::ranges::all_of(inner, [&](Address target) { return starts[target - function.range.offset]; }))
    return std::nullopt;
  body.is_padding = last == Instruction::Flow::padding;
  if (falls_through(function, last) && image_.is_code(function.range.end()))
    body.references.push_back({function.range.end(), Use::transfer});
  starts_[static_cast<std::size_t>(&function - functions_.data())] = std::move(starts);
  return body;
}

/// Takes every byte for the last one before a distance. Position-independent code has no other way to name an
/// address, so the true references are among those found.
Body Code::search(const Function& function, std::string_view bytes) {
  Body body{.is_decoded = false, .transfers_indirectly = true};
  const auto add = [&](Address target, Use use) {
    const Area area = image_.area_at(target);
    const bool is_possible =
        image_.is_code(target) ? may_enter(target) : area != Area::plt || slot_of(target);
    if (is_possible && area != Area::none &&
        (use == Use::address || area == Area::plt || image_.is_code(target)))
      body.references.push_back({target, use});
  };
  for (std::size_t at = 0; at + 1 < bytes.size(); ++at) {
    const auto byte = static_cast<unsigned char>(bytes[at]);
    const auto before = static_cast<unsigned char>(at == 0 ? 0 : bytes[at - 1]);
    const Address next = function.range.offset + at + 1;
    const bool is_short_jump = byte == 0xEB || byte >> 4U == 7 || byte >> 2U == 0xE0 >> 2U;
    if (is_short_jump) add(next + 1 + load_distance(bytes, at + 1, 1), Use::transfer);
    if (at + 5 > bytes.size()) continue;
    const Address target = next + 4 + load_distance(bytes, at + 1, 4);
    const bool is_call_or_jump = byte == 0xE8 || byte == 0xE9;
    const bool is_branch = before == 0x0F && byte >> 4U == 8;
    const bool begins_transaction = before == 0xC7 && byte == 0xF8;
    if (is_call_or_jump || is_branch || begins_transaction) add(target, Use::transfer);
    if ((byte & 0xC7U) != 5) continue;  // A ModRM byte for an address relative to the next instruction.
    for (const Address immediate_size : {0U, 1U, 2U, 4U}) add(target + immediate_size, Use::address);
  }
  if (image_.is_code(function.range.end())) body.references.push_back({function.range.end(), Use::transfer});
  return body;
}

/// Under the medium and large code models, code finds the GOT and adds 64-bit offsets to that. Under the
/// large one it gets there from its own address. The GOT's address alone says nothing, since it may also be
/// the end of the data before it, as __TMC_END__ is under lld.
void Code::require_small_model(const Function& function, std::string_view bytes, const Body& body) const {
  const std::optional<Address> got = image_.file().find_tag(DT_PLTGOT);
  for (const auto& [target, use] : body.references) {
    const bool takes_got = body.is_decoded && target == got;
    if (use != Use::address || (!takes_got && !function.range.holds(target))) continue;
    for (std::size_t at = 2; at + 8 <= bytes.size(); ++at) {
      const bool is_movabs = (bytes[at - 2] & 0xFE) == 0x48 && (bytes[at - 1] & 0xF8) == 0xB8;
      if (is_movabs && (takes_got || image_.area_at(target + io::load(bytes, at, 8)) == Area::got))
        throw NotUnderstood("it was compiled for the medium or large code model");
    }
  }
}

/// A compiler gives a case that cannot happen the end of its function, or of that function's cold part.
bool Code::is_end(Address address) const {
  const std::optional<std::size_t> index = find(address - 1);
  return index && functions_[*index].range.end() == address;
}

/// A jump table has no relocations and no stated end. Its entries are distances from its start, or in
/// assembly code from themselves, and it is taken to end at the first that leads to no instruction.
void Code::follow_table(Address table, std::vector<Reference>& references) {
  if (const auto known = tables_.find(table); known != tables_.end())
    return append(references, known->second);
  std::vector<Reference> entries;
  for_each_distance(image_, table, [&](Address place, Address distance) {
    const std::optional<std::size_t> other = find(place + distance);
    const bool is_self_relative = other && functions_[*other].range.offset == place + distance;
    if (is_self_relative) entries.push_back({place + distance, Use::transfer});
    if (!may_enter(table + distance)) return is_self_relative || is_end(table + distance);
    entries.push_back({table + distance, Use::transfer});
    return true;
  });
  if (entries.empty()) return follow_data_table(table, references);
  append(references, tables_[table] = std::move(entries));
}

/// Clang turns a constant array of pointers into one of distances from its start.
void Code::follow_data_table(Address table, std::vector<Reference>& references) const {
  constexpr unsigned kLongestRunOfConstants = 256;
  unsigned constants = 0;
  for_each_distance(image_, table, [&](Address, Address distance) {
    const Area area = image_.area_at(table + distance);
    if (distance == 0 || (area != Area::constants && area != Area::relocated_constants && area != Area::got))
      return false;
    references.push_back({table + distance, Use::access});
    constants = area == Area::constants ? constants + 1 : 0;
    return constants < kLongestRunOfConstants;
  });
}

/// With `&&label - &&base`, the distances are from a place in the function, and may lead to its cold part.
void Code::follow_label_table(Address table, Address base, std::vector<Reference>& references) {
  for_each_distance(image_, table, [&](Address, Address distance) {
    if (!may_enter(base + distance)) return false;
    references.push_back({base + distance, Use::transfer});
    return true;
  });
}

void Code::add_unwinding(const Frame& frame, Body& body) const {
  if (frame.personality != 0) body.references.push_back({frame.personality, Use::unwind});
  if (frame.exception_table == 0) return;
  const ExceptionTable table = read_exception_table(image_, frame);
  for (const Address pad : table.landing_pads) body.references.push_back({pad, Use::transfer});
  for (const Address type : table.types) body.references.push_back({type, Use::unwind});
}

Body Code::read(std::size_t index) {
  const Function& function = functions_[index];
  const std::string bytes = image_.peek(function.range.offset, function.range.size);
  std::optional<Body> decoded = states_[index] == State::undecoded ? std::nullopt : decode(function, bytes);
  states_[index] = decoded ? State::decoded : State::undecoded;
  Body body = decoded ? std::move(*decoded) : search(function, bytes);
  require_small_model(function, bytes, body);
  std::set<Address> tables, labels;
  for (const auto [target, use] : body.references) {
    if (use != Use::address) continue;
    const std::optional<std::size_t> holder = find(target);
    const bool is_function =
        holder && functions_[*holder].frame != nullptr && functions_[*holder].range.offset == target;
    if (holder ? !is_function : image_.may_hold_table(target)) tables.insert(target);
    if (holder == index && body.is_decoded && body.transfers_indirectly && function.frame != nullptr)
      labels.insert(target);
  }
  for (const Address table : tables) {
    follow_table(table, body.references);
    if (labels.size() > kMostBases || labels.contains(table)) continue;
    for (const Address base : labels) follow_label_table(table, base, body.references);
  }
  if (function.frame != nullptr) add_unwinding(*function.frame, body);
  return body;
}

bool Code::may_enter(Address address) {
  const std::optional<std::size_t> index = find(address);
  if (!index) return false;
  const Function& function = functions_[*index];
  if (address == function.range.offset) return true;
  if (states_[*index] == State::unread) {
    const bool decodes =
        decode(function, image_.peek(function.range.offset, function.range.size)).has_value();
    states_[*index] = decodes ? State::decoded : State::undecoded;
  }
  return states_[*index] == State::undecoded || starts_[*index][address - function.range.offset];
}

std::optional<Address> Code::slot_of(Address entry) {
  constexpr std::uint64_t kEntrySize = 16;
  const std::string bytes = image_.peek(entry, kEntrySize);
  for (std::size_t at = 0; at < bytes.size();) {
    const std::string_view rest = std::string_view(bytes).substr(at);
    const Instruction next = decoder_.decode(rest);
    if (next.operand == Instruction::Operand::memory) {
      const Address slot = next.target(rest, entry + at);
      return image_.area_at(slot) == Area::got ? std::optional(slot) : std::nullopt;
    }
    if (next.size == 0 || next.flow != Instruction::Flow::onward) break;
    at += next.size;
  }
  return std::nullopt;
}

std::vector<Call> Code::list_calls(std::size_t index) {
  const io::Range range = functions_[index].range;
  return decoder_.list_calls(image_.peek(range.offset, range.size), range.offset);
}

}  // namespace rocwheel::shake
