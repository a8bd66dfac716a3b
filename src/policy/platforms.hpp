#pragma once

// What each platform tag promises. A manylinux tag is held as its glibc minor version.

#include <map>
#include <set>

#include "io/text.hpp"

namespace rocwheel::policy {

struct Platforms {
  struct Symbols {
    Strings libraries, names;
    unsigned tag = 0;
  };

  std::vector<unsigned> tags;
  std::map<unsigned, std::string> aliases;
  std::map<std::string, unsigned> architectures, libraries;
  std::map<std::string, std::map<unsigned, io::Version>> versions;
  std::vector<Symbols> symbols;
  Strings interpreter_libraries, interpreter_symbols, unportable_symbols, loaders, libc_parts, musl_libraries,
      windows_libraries, windows_unused_imports;

  Strings interpreter_needs = {}, windows_cxx_runtime = {};
  std::set<std::string> windows_dlls = {};  ///< In lower case. `windows_libraries` has the patterns.
  Strings compiler_runtimes = {}, back_end_words = {};
  /// The path of the dynamic loader, by libc and then by architecture.
  std::map<std::string, std::map<std::string, std::string>> standard_loaders = {};

  /// The first tag that allows a symbol version such as GLIBCXX_3.4.21: 0 if any does, nothing if none does.
  [[nodiscard]] std::optional<unsigned> tag_for_version(const std::string& version,
                                                        const std::string& architecture) const;
};

const Platforms& platforms();

/// A platform tag taken apart. `family` is "linux", "manylinux", "musllinux", or the whole of any other tag.
struct PlatformTag {
  std::string family;
  io::Version version = {};
  std::string architecture = {};

  [[nodiscard]] std::string text() const;
  /// The tag and, where it has one, its older name.
  [[nodiscard]] Strings spellings() const;
  /// Whether it promises to work on more than the machine that built it, as a published Linux wheel must.
  [[nodiscard]] bool is_portable() const { return family == "manylinux" || family == "musllinux"; }
};

PlatformTag parse_platform_tag(const std::string& tag);

}  // namespace rocwheel::policy
