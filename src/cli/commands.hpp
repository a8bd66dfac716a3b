#pragma once

#include "command_line.hpp"
#include "rocwheel/rocwheel.hpp"

namespace rocwheel::cli {

/// Each declares its commands, with their flags and what they do.
void add_repair(CommandLine& line);
void add_audit(CommandLine& line);
void add_verify(CommandLine& line);
void add_trace(CommandLine& line);
void add_housekeeping(CommandLine& line);
void add_peers(CommandLine& line);

/// Takes patchelf's words, which follow other rules than ours. Returns the exit code.
int patch(const Strings& words);

/// Writes to stdout, and fails if that does not work.
void print(const std::string& text);

}  // namespace rocwheel::cli
