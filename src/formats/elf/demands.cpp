// Decoding all of a file would take longer than the rest of an audit. So the code is searched for a telling
// byte, and only the instructions before each hit are decoded, to see whether one starts there. Decoding that
// begins in the middle of an instruction falls into step within a few more.

#include "formats/elf/demands.hpp"

#include <elf.h>

#include "formats/elf/records.hpp"
#include "formats/elf/symbols.hpp"
#include "formats/elf/x86_length.hpp"

namespace rocwheel::elf {
namespace {

constexpr std::uint64_t kCodeBlock = 64 * io::kKiB, kRunUp = 96, kLargestFunction = 4 * io::kMiB;
constexpr std::uint64_t kSampleStep = 8, kAllCode = UINT64_MAX;

/// A piece of a file's code, with some of what lies on each side.
struct CodeBlock {
  std::string_view bytes;
  std::uint64_t address = 0;
  std::size_t start = 0, end = 0;  ///< Of the piece itself.

  [[nodiscard]] unsigned at(std::size_t index) const {
    return index < bytes.size() ? static_cast<std::uint8_t>(bytes[index]) : 0;
  }

  /// Whether `test` accepts one of the places in the piece where `part` is.
  template <class Test>
  [[nodiscard]] bool any(std::string_view part, const Test& test) const {
    for (std::size_t hit = bytes.find(part, start); hit < end; hit = bytes.find(part, hit + 1)) {
      if (test(hit)) return true;
    }
    return false;
  }

  /// Where the instruction that holds the byte at `index` seems to start.
  [[nodiscard]] std::size_t start_of_instruction(std::size_t index) const {
    for (std::size_t here = index - std::min<std::size_t>(index, kRunUp);;) {
      const std::size_t next = here + std::max<std::size_t>(measure_instruction(bytes.substr(here)), 1);
      if (next > index) return here;
      here = next;
    }
  }
};

bool is_x86_64(const File& file) { return file.identity().machine == EM_X86_64 && file.identity().is_64; }

/// An executable segment may hold constants and device code too, so sections are better where there are any.
std::vector<Segment> list_code(const File& file) {
  std::vector<Segment> code;
  for (const Section& section : file.sections()) {
    if (section.type == SHT_PROGBITS && (section.flags & SHF_EXECINSTR) != 0)
      code.push_back({.offset = section.offset, .address = section.address, .file_size = section.size});
  }
  if (!code.empty()) return code;
  for (const Segment& segment : file.segments()) {
    if (segment.type == PT_LOAD && (segment.flags & PF_X) != 0) code.push_back(segment);
  }
  return code;
}

/// Stops at the first block that `test` accepts. After `read_whole` bytes, it takes one block in
/// `kSampleStep`.
bool any_code_block(const File& file, std::uint64_t read_whole,
                    const std::function<bool(const CodeBlock&)>& test) {
  std::string buffer(kCodeBlock + 2 * kRunUp, '\0');
  std::uint64_t room = file.source()->size();  // Sections that overlap are not read over and over.
  for (const Segment& code : list_code(file)) {
    if (code.file_size > room || !io::fits(code.offset, code.file_size, file.source()->size())) continue;
    room -= code.file_size;
    for (std::uint64_t at = 0; at < code.file_size; at += kCodeBlock) {
      if (at >= read_whole && at / kCodeBlock % kSampleStep != 0) continue;
      const std::uint64_t before = std::min(at, kRunUp);
      const std::size_t size = before + std::min(kCodeBlock + kRunUp, code.file_size - at);
      file.source()->read_into(code.offset + at - before, {buffer.data(), size});
      if (test({{buffer.data(), size},
                code.address + at - before,
                before,
                std::min<std::size_t>(size, before + kCodeBlock)}))
        return true;
    }
  }
  return false;
}

/// The function that holds `address`, by the sorted table of .eh_frame_hdr in the form that linkers write.
std::optional<io::Range> find_function(const File& file, std::uint64_t address) {
  const Segment* index = file.find_segment(PT_GNU_EH_FRAME);
  if (index == nullptr) return std::nullopt;
  const io::SourcePtr table = file.peek_memory(index->address, index->file_size);
  const std::string head = table->peek(0, 12);
  if (head.size() < 12 || !head.starts_with("\x01\x1B\x03\x3B")) return std::nullopt;
  const auto distance = [](std::string_view bytes, std::size_t at) {
    return static_cast<std::uint64_t>(static_cast<std::int32_t>(io::load(bytes, at, 4)));
  };
  std::uint64_t low = 0, high = std::min(io::load(head, 8, 4), (table->size() - 12) / 8);
  if (high == 0) return std::nullopt;
  while (high - low > 1) {
    const std::uint64_t middle = low + (high - low) / 2;
    (index->address + distance(table->read(12 + 8 * middle, 4), 0) <= address ? low : high) = middle;
  }
  const std::string entry = table->read(12 + 8 * low, 8);
  const std::uint64_t frame = index->address + distance(entry, 4);
  const std::string record = file.peek_memory(frame, 16)->text();
  if (record.size() < 16) return std::nullopt;
  const io::Range function{index->address + distance(entry, 0), io::load(record, 12, 4)};
  const bool is_understood = frame + 8 + distance(record, 8) == function.offset;
  return is_understood && function.holds(address) ? std::optional(function) : std::nullopt;
}

/// Tells instructions from the tables that hand-written assembly keeps among them.
class FunctionCheck {
 public:
  explicit FunctionCheck(const File& file) : file_(file) {}

  /// Whether a function decodes from end to end, and has an instruction at `address`.
  bool confirms(std::uint64_t address) {
    if (refuted_.holds(address)) return false;
    const std::optional<io::Range> function = find_function(file_, address);
    if (!function || function->size > std::min(kLargestFunction, budget_)) return false;
    budget_ -= function->size;
    const std::string code = file_.peek_memory(function->offset, function->size)->text();
    bool starts_there = false;
    for (std::size_t at = 0; at < code.size();) {
      starts_there = starts_there || function->offset + at == address;
      const std::size_t size = measure_instruction(std::string_view(code).substr(at));
      if (size == 0) {
        refuted_ = *function;
        return false;
      }
      at += size;
    }
    return starts_there;
  }

 private:
  const File& file_;
  io::Range refuted_;
  std::uint64_t budget_ = 16 * kLargestFunction;
};

/// Every instruction of AVX-512 that works on vectors has the prefix EVEX, of which some bits are fixed.
bool may_be_evex(const CodeBlock& block, std::size_t at) {
  const unsigned map = block.at(at + 1) & 0xFU;
  return map != 0 && map != 4 && map < 7 && (block.at(at + 2) & 4U) != 0;
}

/// Code that uses tiles configures, clears and releases them with this opcode.
bool may_set_up_tiles(const CodeBlock& block, std::size_t at) {
  return block.at(at) == 0xC4 && (block.at(at + 2) & 0xFCU) == 0x78 && block.at(at + 3) == 0x49;
}

}  // namespace

std::optional<RareInstruction> find_rare_instruction(const File& file, std::uint64_t read_whole) {
  if (!is_x86_64(file)) return std::nullopt;
  std::optional<RareInstruction> found;
  FunctionCheck functions(file);
  any_code_block(file, read_whole, [&](const CodeBlock& block) {
    const auto confirm = [&](std::size_t at, std::string_view extension) {
      if (block.start_of_instruction(at) == at && functions.confirms(block.address + at))
        found = {extension, block.address + at};
      return found.has_value();
    };
    return block.any("\x62", [&](std::size_t at) {
      return may_be_evex(block, at) && confirm(at, "AVX-512");
    }) || block.any("\xE2", [&](std::size_t at) {
      return may_set_up_tiles(block, at - 1) && confirm(at - 1, "AMX");
    });
  });
  return found;
}

bool asks_cpu(const File& file) {
  if (!is_x86_64(file)) return false;
  // The compilers' run-time libraries, glibc, the cpuinfo and cpu_features libraries, and PyTorch.
  const Strings askers = {"__cpu_model",    "__cpu_features*",      "__cpu_indicator_init",
                          "__x86_get_cpu*", "__intel_cpu_feature*", "cpuinfo_*",
                          "GetX86Info",     "*get_cpu_capability*"};
  bool imports_one = false;
  for_each_symbol(file, [&](const Symbol& symbol) {
    imports_one = imports_one || (!symbol.defined && io::matches_any(askers, std::string(symbol.name)));
  });
  return imports_one || any_code_block(file, kAllCode, [](const CodeBlock& block) {
           return block.any("\xA2", [&](std::size_t at) {
             return block.at(at - 1) == 0x0F && block.start_of_instruction(at) == at - 1;
           });
         });
}

Trampolines find_trampolines(const File& file) {
  if (!is_x86_64(file)) return Trampolines::unknown;
  // A trampoline ends with `jmp *%r11`, in an encoding that no assembler uses. GCC stores that and a `nop` as
  // one constant. LLVM stores the first two bytes with a 16-bit move.
  const bool writes_one = any_code_block(file, kAllCode, [](const CodeBlock& block) {
    return block.any("\x49\xFF", [&](std::size_t at) {
      const bool is_gccs = block.bytes.substr(at + 2).starts_with("\xE3\x90");
      const std::string_view before =
          block.bytes.substr(at - std::min<std::size_t>(at, 9), std::min<std::size_t>(at, 9));
      if (!is_gccs && before.find('\xC7') == std::string_view::npos) return false;
      const std::size_t start = block.start_of_instruction(at);
      if (is_gccs) return start != at;
      const bool has_rex = (block.at(start + 1) & 0xF0U) == 0x40;
      return block.at(start) == 0x66 && block.at(start + (has_rex ? 2 : 1)) == 0xC7 &&
             start + measure_instruction(block.bytes.substr(start)) == at + 2;
    });
  });
  return writes_one ? Trampolines::some : Trampolines::none;
}

}  // namespace rocwheel::elf
