#pragma once

// The groups of flags that several commands have. Each is declared on a command, and later read as part of a
// request.

#include "commands.hpp"

namespace rocwheel::cli {

/// delvewheel's lists are joined with the host's path separator.
Strings split_lists(const Strings& lists);

struct SearchFlags {
  std::string rocm_path, sysroot;
  Strings add_paths, limits;
  std::optional<std::string> ldpaths;
  unsigned jobs = 0;

  void declare(Command& command);
  [[nodiscard]] scan::Options read() const;
};

/// The artifacts, the policy and the search.
struct InputFlags {
  Strings paths, policies, include, exclude, added_data, lenders;
  Strings keep_symbols;
  bool headers = false, shake = false;
  std::string gfx, windows_runtime;
  bool allow_mixed_rocm = false;
  bool json = false;
  SearchFlags search;

  enum class Purpose : std::uint8_t { repair, judge };
  /// Leaves out those of `search`, which a command declares after its more common flags.
  void declare(Command& command, Purpose purpose);
  void declare_shaking(Command& command, const std::string& help);
  [[nodiscard]] api::Inputs read(const Command& command) const;
};

struct CacheFlags {
  std::string folder, size;

  void declare(Command& command);
  /// Its folder is "" if there is no place for it.
  [[nodiscard]] archive::Cache read() const;
};

/// auditwheel's and delvewheel's own.
struct PeerFlags {
  Strings no_mangle, namespaces;
  bool no_mangle_all = false, ignore_existing = false;
  bool no_isa_check = false, allow_pure = false;

  void declare(Command& command);
  void amend(api::PolicyChoice& choice) const;
};

}  // namespace rocwheel::cli
