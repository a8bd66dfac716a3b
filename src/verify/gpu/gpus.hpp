#pragma once

// The three kinds of GPU that a child process can be given.

#include "io/files.hpp"
#include "io/process.hpp"
#include "payload/probe/protocol.hpp"
#include "verify/installed.hpp"

namespace rocwheel::verify {

enum class GpuKind : std::uint8_t {
  real,         ///< Whatever the machine has, if anything.
  emulated,     ///< AMD's emulator stands in for the kernel driver, and executes the kernels.
  virtual_gpu,  ///< We stand in for the kernel driver, and no kernel is executed.
};

struct Gpu {
  GpuKind kind = GpuKind::real;
  gpu::Target target = {};
  /// The library that plays the driver: a path, or the name of one of the probe's.
  std::string preload = {};
  Strings variables = {};  ///< As NAME=VALUE.
  Pairs<Rule> rules = {};

  /// "virtual gfx942", "emulated gfx942" or "this machine".
  [[nodiscard]] std::string name() const {
    if (kind == GpuKind::real) return "this machine";
    return (kind == GpuKind::emulated ? "emulated " : "virtual ") + target.id();
  }
};

inline bool has_real_gpu() { return io::exists("/dev/kfd") || io::exists("/dev/dxg"); }

/// The number by which the kernel driver names a processor: 90010 for gfx90a. 0 if the name has another form.
unsigned driver_number_of(const std::string& processor);

/// Writes the driver's files for this GPU into `folder`.
Gpu make_virtual_gpu(const gpu::Target& target, const std::string& folder);

/// One for each of `options.emulate`. Their state goes into `folder`, so that they meet no other run. Throws
/// Failure::unavailable if the emulator is not installed, or cannot play one of them.
std::vector<Gpu> make_emulated_gpus(const Options& options, const std::string& folder);

/// The instruction whose absence from the emulator ended a process with this output; "" if none did.
std::string find_missing_instruction(const std::string& output);

// Which GPUs to try an artifact on.

/// What the user's code runs on.
inline GpuKind choose_gpu_kind(const Options& options, bool lacks_gpu) {
  if (!options.emulate.empty()) return GpuKind::emulated;
  return options.runs_on_virtual_gpu || lacks_gpu ? GpuKind::virtual_gpu : GpuKind::real;
}

/// One for each item of --gfx, or else one of each family that the artifact's own code is built for.
gpu::Targets choose_virtual_gpus(const InstalledArtifact& installed);

// What an artifact has for one GPU: what it lacks, and what the probe is to load and call there.

/// One line, with advice, for each part that has no code for this GPU: "gfx942:xnack-", say, or "sm_90".
Strings list_missing_code(const InstalledArtifact& installed, const std::string& gpu);

/// One line for each own binary that has code for this GPU in some bundles, and not in others. That is a
/// fault only if the runtime minds, and then it seldom says where.
Strings list_partial_code(const InstalledArtifact& installed, const gpu::Target& gpu);

/// Adds the artifact's own device code, and the libraries that it links. Copies go into `folder`.
void add_device_code(const InstalledArtifact& installed, const std::string& gpu, const std::string& folder,
                     Pairs<Job>& job);

}  // namespace rocwheel::verify
