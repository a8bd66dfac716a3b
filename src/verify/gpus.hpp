#pragma once

// The three kinds of GPU that a child process can be given.

#include "probe/protocol.hpp"
#include "rocwheel/gpu/target.hpp"
#include "rocwheel/io/files.hpp"
#include "rocwheel/io/process.hpp"
#include "rocwheel/verify/verify.hpp"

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
  Pairs<Rule> file_rules = {};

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

class Emulator {
 public:
  /// Throws Failure::unavailable if it is not installed, or cannot play one of `options.emulate`.
  explicit Emulator(const Options& options);

  [[nodiscard]] const gpu::Targets& targets() const { return targets_; }
  /// Its state goes into `folder`, so that it meets no other run.
  [[nodiscard]] Gpu make_gpu(const gpu::Target& target, const std::string& folder) const;

  /// The instruction whose absence from the emulator ended a process with this output; "" if none did.
  static std::string missing_instruction(const std::string& output);

 private:
  gpu::Targets targets_;
  std::string library_;
  std::map<unsigned, std::string> configurations_;  ///< By the driver's number for the GPU.
};

}  // namespace rocwheel::verify
