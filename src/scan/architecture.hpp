#pragma once

// A binary's machine, as platform tags spell it.

#include "rocwheel/archive/artifact.hpp"
#include "rocwheel/elf/file.hpp"

namespace rocwheel::scan {

std::string architecture_of(const elf::Identity& id);
std::string architecture_of_pe(std::uint16_t machine);

/// From the first header alone; "" if that is not a program's or a library's.
std::string architecture_by_header(const io::Source& file);

/// Whether it is a Linux artifact, and this is the Windows program. It goes by the wheel's tag, or else by
/// the first bytes of each member, and so needs no scan.
bool needs_linux_host(const archive::Artifact& artifact);

}  // namespace rocwheel::scan
