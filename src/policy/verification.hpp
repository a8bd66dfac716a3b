#pragma once

// policies/facts/verify/verification.toml, which describes each field.

#include "io/text.hpp"

namespace rocwheel::policy {

struct VerificationFacts {
  struct Emulator {
    std::string library, configurations, advice;
    Strings pip_folders, variables;
  };
  /// Globs of processors, each with its value. The first that matches counts.
  using PerGpu = std::vector<std::pair<std::string, unsigned>>;
  struct VirtualGpu {
    Strings variables;
    PerGpu compute_units, lds_kib, family;
  };

  std::string usual_gpu;
  Strings steering, logging, gpu_choice, caches, gpu_notes;
  Strings headers, toolchain, optional, system_files;
  Emulator emulator;
  VirtualGpu virtual_gpu;
};

/// The verifier embeds the file, among those that it gives to the probe.
VerificationFacts read_verification_facts(std::string_view text);

}  // namespace rocwheel::policy
