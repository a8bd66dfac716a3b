#pragma once

// Prunes, strips and shakes the device code of many binaries in one run, which keeps every thread busy.

#include "formats/elf/shrink.hpp"
#include "formats/gpu/prune.hpp"
#include "repair/prepare.hpp"

namespace rocwheel::repair {

/// A binary whose host code is finished.
struct HostReady {
  scan::Binary binary;
  bool is_stripped = false;  ///< Its device code is to lose its DWARF too.
  const shake::Cut* cut = nullptr;
};

/// For each binary and each choice of GPUs, the bundles that were made anew.
std::vector<std::vector<gpu::Repacked>> repack_all(const std::vector<HostReady>& files,
                                                   const std::vector<gpu::Choices>& choices,
                                                   const Preparation& settings, io::Spool& spool);

/// Neither a result nor an obstacle if its device code stays as it is.
elf::Shrunk replace_device_code(const HostReady& file, const gpu::Choices& gpus,
                                const gpu::Repacked& repacked);

}  // namespace rocwheel::repair
