#pragma once

// CUDA's device code, as nvcc lays it out in the section .nv_fatbin: one fat binary for each translation
// unit. Each is a 16-byte header and then entries, which have a header of their own and hold machine code or
// PTX for one architecture. NVIDIA does not document the layout. It was read from CUDA 13's output, beside
// cuobjdump's.

#include "io/source.hpp"
#include "io/text.hpp"

namespace rocwheel::gpu {

inline constexpr std::string_view kCudaSection = ".nv_fatbin";
inline constexpr std::uint16_t kCudaMachine = 190;  ///< In the ELF header of its machine code.

struct CudaTarget {
  enum class Form : std::uint8_t { machine_code, ptx };
  /// The suffix of sm_90a, which is for that GPU alone, and of sm_100f, which is for its major.
  enum class Scope : std::uint8_t { any, family, exact };

  Form form = Form::machine_code;
  unsigned capability = 0;  ///< 90 for compute capability 9.0.
  Scope scope = Scope::any;

  /// As nvcc's -gencode has it: "sm_90a", or "compute_80" for PTX.
  [[nodiscard]] std::string id() const;
  [[nodiscard]] bool serves(unsigned gpu_capability) const;
  auto operator<=>(const CudaTarget&) const = default;
};

struct FatBinary {
  io::Range range;  ///< Within the section.
  std::vector<CudaTarget> targets;
};

/// Reads the headers alone. It stops at the first that it does not understand.
std::vector<FatBinary> list_fat_binaries(const io::Source& section);

/// The targets that any of them has, machine code first.
Strings cuda_target_ids(const std::vector<FatBinary>& binaries);

}  // namespace rocwheel::gpu
