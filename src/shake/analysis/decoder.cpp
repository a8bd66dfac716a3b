#include "shake/analysis/decoder.hpp"

#include <capstone.h>

#include <set>

namespace rocwheel::shake {
namespace {

using Flow = Instruction::Flow;
using Operand = Instruction::Operand;

constexpr std::size_t kFirstNode = 1024, kMostNodes = UINT16_MAX - kFirstNode;

std::span<const cs_x86_op> operands_of(const cs_insn& answer) {
  return std::span(answer.detail->x86.operands).first(answer.detail->x86.op_count);
}

bool is_in_group(const cs_insn& answer, unsigned group) {
  return has(std::span(answer.detail->groups).first(answer.detail->groups_count), group);
}

Flow flow_of(const cs_insn& answer) {
  switch (answer.id) {
    case X86_INS_NOP:
    case X86_INS_INT3:
      return Flow::padding;
    case X86_INS_RET:
    case X86_INS_UD2:
    case X86_INS_HLT:
      return Flow::stop;
    case X86_INS_JMP:
      return Flow::jump;
    case X86_INS_CALL:
      return Flow::call;
    case X86_INS_SYSCALL:
    case X86_INS_SYSENTER:
    case X86_INS_INT:
      return Flow::system_call;
    default:
      return is_in_group(answer, X86_GRP_BRANCH_RELATIVE) || is_in_group(answer, X86_GRP_JUMP) ? Flow::branch
                                                                                               : Flow::onward;
  }
}

/// Where Capstone says that the distance lies is checked against the value that it gives for it.
Instruction describe(const cs_insn& answer, std::string_view code) {
  const cs_x86_encoding& encoding = answer.detail->x86.encoding;
  Instruction result{.size = static_cast<std::uint8_t>(answer.size), .flow = flow_of(answer)};
  std::int64_t distance = 0;
  for (const cs_x86_op& operand : operands_of(answer)) {
    if (operand.type == X86_OP_MEM && operand.mem.base == X86_REG_EIP) return {};
    if (operand.type == X86_OP_MEM && operand.mem.base == X86_REG_RIP) {
      result.operand = answer.id == X86_INS_LEA ? Operand::address : Operand::memory;
      result.distance_at = static_cast<std::uint8_t>(encoding.modrm_offset + 1);
      result.distance_size = 4;
      distance = operand.mem.disp;
    } else if (operand.type == X86_OP_IMM && result.transfers()) {
      result.operand = Operand::destination;
      result.distance_at = encoding.imm_offset;
      result.distance_size = static_cast<std::uint8_t>(result.size - encoding.imm_offset);
      distance = operand.imm - result.size;
    }
  }
  if (result.operand == Operand::none) return result;
  const bool agrees =
      (result.distance_size == 1 || result.distance_size == 4) &&
      io::fits(result.distance_at, result.distance_size, result.size) &&
      load_distance(code, result.distance_at, result.distance_size) == static_cast<Address>(distance);
  return agrees ? result : Instruction{};
}

/// How many bytes come before the instruction's displacement and immediate values.
std::size_t measure_opcode(const cs_insn& answer) {
  const cs_x86& detail = answer.detail->x86;
  const bool has_sib = detail.modrm >> 6U != 3 && (detail.modrm & 7U) == 4;
  std::size_t size = answer.size;
  if (detail.encoding.modrm_offset != 0) {
    size = detail.encoding.modrm_offset + (has_sib ? 2U : 1U);
  } else if (detail.encoding.imm_offset != 0) {
    size = detail.encoding.imm_offset;
  }
  return std::min<std::size_t>(size, answer.size);
}

/// The addresses that registers are known to hold.
class Registers {
 public:
  [[nodiscard]] std::optional<Address> get(unsigned name) const {
    const auto found = values_.find(name);
    return found == values_.end() ? std::nullopt : std::optional(found->second);
  }

  void clear() { values_.clear(); }

  void pass_call() {
    std::erase_if(values_,
                  [](const auto& pair) { return pair.first == X86_REG_RDI || pair.first == X86_REG_RSI; });
  }

  /// Forgets the register that has `part` in it, and sets it if `part` is the whole.
  void write(unsigned part, std::optional<Address> value) {
    for (const auto& family : kFollowed) {
      if (!has(family, part)) continue;
      values_.erase(family[0]);
      if (value && part == family[0]) values_[part] = *value;
    }
  }

 private:
  /// The first two arguments, and the registers that a call preserves.
  static constexpr std::array<std::array<unsigned, 5>, 8> kFollowed = {{
      {X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL},
      {X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL},
      {X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH},
      {X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL},
      {X86_REG_R12, X86_REG_R12D, X86_REG_R12W, X86_REG_R12B},
      {X86_REG_R13, X86_REG_R13D, X86_REG_R13W, X86_REG_R13B},
      {X86_REG_R14, X86_REG_R14D, X86_REG_R14W, X86_REG_R14B},
      {X86_REG_R15, X86_REG_R15D, X86_REG_R15W, X86_REG_R15B},
  }};

  std::map<unsigned, Address> values_;
};

}  // namespace

Decoder::Decoder() : known_(1), trie_(1) {
  if (cs_open(CS_ARCH_X86, CS_MODE_64, &capstone_) != CS_ERR_OK)
    throw MachineError("this build of Capstone does not decode x86-64. Build rocwheel with one that does");
  cs_option(capstone_, CS_OPT_DETAIL, CS_OPT_ON);
  answer_ = cs_malloc(capstone_);
  if (answer_ == nullptr) throw std::bad_alloc();
}

Decoder::~Decoder() {
  cs_free(answer_, 1);
  cs_close(&capstone_);
}

std::string Decoder::version() {
  return fmt::format("Capstone {}.{}", cs_version(nullptr, nullptr), CS_VERSION_EXTRA);
}

bool Decoder::ask_capstone(std::string_view code) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(code.data());
  std::size_t size = code.size();
  std::uint64_t address = 0;
  *answer_->detail = {};
  return cs_disasm_iter(capstone_, &bytes, &size, &address, answer_);
}

Instruction Decoder::decode(std::string_view code) {
  std::size_t node = 0;
  for (const char byte : code) {
    const std::size_t entry = trie_[node][static_cast<unsigned char>(byte)];
    if (entry == 0) break;
    if (entry < kFirstNode) return known_[entry].size <= code.size() ? known_[entry] : Instruction{};
    node = entry - kFirstNode;
  }
  return learn(code);
}

Instruction Decoder::learn(std::string_view code) {
  if (!ask_capstone(code)) return {};
  const Instruction result = describe(*answer_, code);
  const std::string_view opcode = code.substr(0, measure_opcode(*answer_));
  if (result.size == 0 || trie_.size() + opcode.size() > kMostNodes || known_.size() == kFirstNode)
    return result;
  std::size_t node = 0;
  for (const char byte : opcode.substr(0, opcode.size() - 1)) {
    const auto index = static_cast<unsigned char>(byte);
    if (trie_[node][index] == 0) {
      trie_[node][index] = static_cast<std::uint16_t>(kFirstNode + trie_.size());
      trie_.emplace_back();
    }
    node = trie_[node][index] - kFirstNode;
  }
  add_once(known_, result);
  std::uint16_t& leaf = trie_[node][static_cast<unsigned char>(opcode.back())];
  if (leaf == 0) leaf = static_cast<std::uint16_t>(std::ranges::find(known_, result) - known_.begin());
  return result;
}

std::vector<Call> Decoder::list_calls(std::string_view code, Address address) {
  std::set<Address> joins;
  for (std::size_t at = 0, size = 1; at < code.size() && size != 0; at += size) {
    const Instruction next = decode(code.substr(at));
    if (next.operand == Operand::destination) joins.insert(next.target(code.substr(at), address + at));
    size = next.size;
  }
  std::vector<Call> calls;
  Registers registers;
  for (std::size_t at = 0; at < code.size(); at += answer_->size) {
    const std::string_view rest = code.substr(at);
    const Instruction next = decode(rest);
    if (next.size == 0 || !ask_capstone(rest)) break;
    if (joins.contains(address + at)) registers.clear();
    if (next.transfers() && next.operand != Operand::none)
      calls.push_back(
          {next.target(rest, address + at), {registers.get(X86_REG_RDI), registers.get(X86_REG_RSI)}});

    const std::span<const cs_x86_op> operands = operands_of(*answer_);
    std::optional<Address> value;
    if (next.operand == Operand::address) value = next.target(rest, address + at);
    if (answer_->id == X86_INS_MOV && operands.size() == 2 && operands[1].type == X86_OP_REG)
      value = registers.get(operands[1].reg);
    cs_regs read = {}, written = {};
    std::uint8_t reads = 0, writes = 0;
    const bool is_known = cs_regs_access(capstone_, answer_, read, &reads, written, &writes) == CS_ERR_OK;
    for (const unsigned part : std::span(written).first(writes)) registers.write(part, value);
    if (next.flow == Flow::call) registers.pass_call();
    if (!is_known || next.flow == Flow::jump || next.flow == Flow::stop) registers.clear();
  }
  return calls;
}

}  // namespace rocwheel::shake
