// The program that --run-program names.
#pragma once

#include "verify/installed.hpp"

namespace rocwheel::verify {

/// The member that `options.program` starts with. Refuses a name that fits none, or several.
const archive::Member& find_program_member(const InstalledArtifact& installed);

/// Whether it is a wheel's script, whose first line the installer would have pointed at its Python.
bool needs_python(const archive::Member& program);

/// The command, with the installed program's path.
Strings program_command(const InstalledArtifact& installed, const std::string& python);

}  // namespace rocwheel::verify
