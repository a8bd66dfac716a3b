#pragma once

// Whether this machine can run the artifact, and with which interpreter.

#include "io/process.hpp"
#include "verify/installed.hpp"

namespace rocwheel::verify {

struct Host {
  std::string obstacle;  ///< Why this machine cannot run the artifact; "" if it can.
  std::string python;    ///< "" if none is needed.
};

/// For a Windows artifact, the Windows room finds the interpreter.
Host inspect_host(const InstalledArtifact& installed);

/// Makes an environment in `folder`, from `python`, with the wheel's requirements. Returns its interpreter.
/// Throws Failure::unavailable if they cannot be installed.
std::string install_requirements(const InstalledArtifact& installed, const std::string& python,
                                 const std::string& folder);

// Limits of this machine that stop a check, whatever the artifact holds.

/// The limit whose signal ended a process, in words; "" if there is none.
std::string find_limit_behind(const io::Outcome& outcome);
/// The limit on memory that the binaries' own segments exceed, in words; "" if there is none.
std::string find_limit_too_low_for(const InstalledArtifact& installed);
/// The limit on address space or data, in words; "" if neither is set.
std::string describe_memory_limit();

}  // namespace rocwheel::verify
