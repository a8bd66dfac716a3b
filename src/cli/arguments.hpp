#pragma once

// Everything that can be said on a command line, after the environment and pyproject.toml have filled the
// gaps.

#include <optional>
#include <string>

#include "rocwheel/archive/writer.hpp"
#include "rocwheel/plan/plan.hpp"

namespace rocwheel::cli {

struct Arguments {
  std::string command;  ///< Such as "repair" or "policy show".
  Strings operands;
  int verbosity = 0;
  bool json = false;

  // What is needed, and what to do with it.
  Strings policies, exclude, include, no_mangle, add_paths, limits;
  std::string rocm_path, sysroot, gfx, windows_runtime;
  std::optional<std::string> ldpaths;
  bool no_mangle_all = false, clear_execstack = false, allow_mixed_rocm = false, ignore_existing = false;
  bool no_python_loader = false, no_isa_check = false, allow_pure = false;
  bool policy_from_flag = false;  ///< Only a flag outranks the policy that an artifact records.
  unsigned jobs = 0;

  // repair
  std::string wheel_dir = "wheelhouse", verify = "auto", cache_dir, cache_size;
  plan::Options plan;
  int level = archive::kDefaultLevel;
  bool no_update_tags = false, strip = false, no_cache = false, dry_run = false;

  // verify
  std::string python, code;
  bool require_gpu = false;
  double timeout = 300;

  // audit
  std::string why, format = "text", output;
  bool check = false, diff = false;
};

/// Nothing if the command line was answered in full, as --help is.
std::optional<Arguments> parse_arguments(const Strings& words);

}  // namespace rocwheel::cli
