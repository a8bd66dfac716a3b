#pragma once

// An ELF or PE file in the terms that the rest of the program uses for both.

#include "formats/archive/artifact.hpp"
#include "formats/elf/symbols.hpp"
#include "formats/gpu/bundles.hpp"
#include "formats/gpu/cuda.hpp"

namespace rocwheel::scan {

enum class Format : std::uint8_t { elf, pe };

enum class Link : std::uint8_t {
  needed,
  delayed,    ///< A PE delay import, which is loaded at its first use.
  forwarded,  ///< The target of a PE export forwarder, whose name cannot be changed.
  dlopen,
  companion,  ///< A plug-in or program that must lie in a fixed place beside its library.
  included,   ///< Asked for by the user.
};

std::string_view to_string(Link link);

struct Need {
  std::string name;
  Link link = Link::needed;
  Strings versions = {};
  bool optional = false;  ///< The loader goes on without it.
};

struct DeviceCode {
  io::SourcePtr section;  ///< Null if the file has none.
  gpu::Listing listing;
  Strings kpack;            ///< The archives that hold the code instead.
  io::SourcePtr cuda = {};  ///< CUDA's section; null if the file has none.
  std::vector<gpu::FatBinary> fat_binaries = {};
  std::uint64_t offset = 0;  ///< Of `section` in the file.
};

/// What a PE file's imports say of how it may open other DLLs.
struct DllOpening {
  bool opens = false;
  bool has_flags = false;     ///< With LoadLibraryEx, whose search can start in that DLL's own folder.
  bool adds_folders = false;  ///< It can change where its process searches.
};

struct Binary {
  io::SourcePtr source;
  Format format = Format::elf;
  /// As platform tags spell it: "x86_64", "win_amd64". "elf-N" for a machine that has no tag.
  std::string architecture;
  elf::Identity identity;
  bool is_program = false;
  bool is_dynamic = true;
  std::string soname;
  std::vector<Need> needs;
  std::optional<std::string> rpath, runpath;
  bool skips_default_folders = false;
  bool executable_stack = false;
  bool confines_search = false;  ///< DependentLoadFlags is set.
  bool is_signed = false;
  unsigned isa_level = 0;
  std::string libc;  ///< "glibc", "musl", or "" if the file does not say.
  DeviceCode device;

  /// What the file has before and after its device code. Nothing if it has none.
  [[nodiscard]] std::vector<io::SourcePtr> around_device_code() const;
  /// The entries of the search path that the loader would use.
  [[nodiscard]] Strings search_path() const;
  /// The strings in its constant data that could name a library. They are read once, by one thread.
  [[nodiscard]] const Strings& library_names() const;
  mutable std::optional<Strings> read_library_names = {};

  io::Version linker_version = {};  ///< Of a PE file.
  Strings load_faults = {};         ///< Why the loader would refuse it.
  bool is_for_other_system = false;

  /// The bytes of the code objects in its data, for each target. They are read once, by one thread.
  [[nodiscard]] const std::map<gpu::Target, std::uint64_t>& embedded_code() const;
  mutable std::optional<std::map<gpu::Target, std::uint64_t>> read_embedded_code = {};

  DllOpening dll_opening = {};
  std::string interpreter = {};  ///< A program's dynamic loader.
  /// The paths that its version needs still have, after a tool has given DT_NEEDED another name.
  Strings stray_version_needs = {};
};

/// Whether a need is a path that does not start at the file's own folder.
bool is_build_path(const std::string& name);

/// Nothing if the file is neither a program nor a shared library. Fails if it is a damaged one.
std::optional<Binary> read_binary(const io::SourcePtr& source, unsigned jobs = 1);

using Symbol = elf::Symbol;

/// Visits imports and exports.
void for_each_symbol(const Binary& binary, const std::function<void(const Symbol&)>& visit);

/// Whether it imports a symbol that matches one of these globs.
bool imports_any(const Binary& binary, const Strings& globs);

/// What the compilers that built it say of themselves, in an ELF file's .comment.
Strings read_compiler_notes(const Binary& binary);

/// The symbol versions that a library defines.
Strings defined_versions(const Binary& binary);

/// The strings in the file's constant data that hold `part`, cut to their last path step.
Strings find_strings(const Binary& binary, const std::string& part);

/// The absolute paths in the file's constant data that end with `ending`.
Strings find_paths(const Binary& binary, const std::string& ending);

/// As platform tags spell it, from the first header alone; "" if that is not a program's or a library's.
std::string architecture_by_header(const io::Source& file);

/// Whether it is a Linux artifact, and this is the Windows program. It goes by the wheel's tag, or else by
/// the first bytes of each member, and so needs no scan.
bool needs_linux_host(const archive::Artifact& artifact);

}  // namespace rocwheel::scan
