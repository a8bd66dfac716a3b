#pragma once

// What a file's machine code asks of the CPU and of the stack, where no header says so. Only x86-64 is read.

#include <optional>

#include "formats/elf/file.hpp"

namespace rocwheel::elf {

struct RareInstruction {
  std::string_view extension;  ///< "AVX-512" or "AMX".
  std::uint64_t address = 0;
};

/// An instruction that most desktop CPUs lack, in a function that the unwind tables list. After `read_whole`
/// bytes of code only a sample is read, since a compiler that may use such instructions uses them all over.
std::optional<RareInstruction> find_rare_instruction(const File& file, std::uint64_t read_whole);

/// Whether it runs CPUID, or imports something that tells what the CPU has.
bool asks_cpu(const File& file);

enum class Trampolines : std::uint8_t { none, some, unknown };

/// Whether it writes code to the stack, as GCC and Flang do to pass a nested function that uses its parent's
/// variables. Such a file crashes without an executable stack.
Trampolines find_trampolines(const File& file);

}  // namespace rocwheel::elf
