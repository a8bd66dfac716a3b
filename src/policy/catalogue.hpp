#pragma once

// What is true of a library, whatever a policy does with it.

#include <map>

#include "io/text.hpp"

namespace rocwheel::policy {

enum class Naming : std::uint8_t {
  hash,    ///< libfoo-1a2b3c4d.so.1
  suffix,  ///< libfoo.so.1.1a2b3c4d, for a library that finds itself by name
  keep,    ///< libfoo.so.1, for a library of which a process must have only one
};

std::string_view to_string(Naming naming);

/// The libraries that the verifier and the audit have to recognise.
namespace role {
inline constexpr std::string_view kHipRuntime = "hip-runtime", kHipCompiler = "hip-compiler",
                                  kComgr = "comgr", kHsaRuntime = "hsa-runtime",
                                  kCudaCompiler = "cuda-compiler", kOpenMpRuntime = "openmp-runtime",
                                  kOtherGpuRuntime = "other-gpu-runtime", kMpi = "mpi";
}

namespace group {
inline constexpr std::string_view kRocm = "rocm", kCuda = "cuda", kHost = "host", kThirdParty = "third-party";
}

struct Condition {
  io::Version since, before;
  std::string platform;  ///< "linux", "windows", or "" for both.

  /// A release that is not known meets every condition on it.
  [[nodiscard]] bool holds(const io::Version& release, bool windows) const;
};

/// A library that another opens by name at run time.
struct Dlopen {
  Strings names;  ///< Globs. The strings in the opener's own file say which of them it uses.
  bool required = false;
  bool unnamed = false;  ///< Follow it even if the opener's file does not hold the name.
  std::string purpose;
  Condition when;
  /// A glob. With one, the library is opened only for a file that has AMD's code objects and imports such a
  /// symbol.
  std::string for_offloading = {};
};

/// Files that a library looks for relative to its own folder: data, plug-ins or programs.
struct Neighbour {
  Strings from;  ///< Globs. Data is taken from the first that exists, and vendored at the first of all.
  bool required = false;
  bool per_target = false;
  bool fallback = false;  ///< The library still works on a GPU that these files lack.
  std::string if_named;   ///< Required only of a build whose file holds this string.
  Condition when;
  bool may_be_absent = false;   ///< Some installs lack it, and work.
  std::string fixed_path = {};  ///< How the path ends, in a build that has an absolute one compiled in.
  std::string variable = {};    ///< What points such a build at another folder.
  bool library_names_gpus =
      false;  ///< Files for a family serve only those members that the library's own file names.
};

struct Library {
  std::string key;
  Strings stems, windows_stems;
  std::string group = std::string(group::kRocm);
  std::string role, package, pip, licence;
  Strings documents;  ///< Further folders under share/doc that may hold its licence.
  std::string restricted_licence;
  Condition restricted_when;
  Naming naming = Naming::hash;
  bool needless_execstack = false;
  bool windows_driver = false;  ///< The display driver installs a DLL of the same name.
  /// For each SONAME major, the HIP majors that it goes with.
  std::map<unsigned, std::vector<unsigned>> majors;
  std::vector<Dlopen> dlopen;
  std::vector<Neighbour> data, companions;
  Strings can_do_without = {};  ///< The libraries that it links, and does not use on a GPU that they lack.
  bool also_in_rocm = false;    ///< A third party's, which counts as ROCm's where it lies under a ROCm root.
  Strings headers = {};         ///< The folders below include/ that its kernels include at run time.
  bool needs_headers = false;   ///< It does not work without them.
  std::string options_variable = {};  ///< For a compiler: the variable from which it takes more options.
  bool only_some_gpus = false;  ///< It is made for a few GPUs, so what links it does without it on the rest.
  std::string path_variable = {};  ///< For a driver: the variable that tells its loader where it is.
  std::string seeks = {};          ///< It finds its data beside a loaded file whose path holds this.
  /// For a library of the group "host": whose it is, for the summary.
  std::string supplier = {};
  Strings symbols = {};  ///< Globs for its exports, by which advice names it.
  /// An artifact that holds a file of one of these names lends ROCm to other packages, from that file's
  /// folder.
  Strings lends_beside = {};
  Strings lends = {};  ///< The keys of the other libraries that it lends.

  [[nodiscard]] bool is_rocm() const { return group == group::kRocm; }
};

bool is_windows_name(std::string_view name);

/// "librocblas-1a2b3c4d.so.5" and "rocblas.dll" both give "rocblas".
std::string stem_of(std::string_view name);

/// Whether a repair tool has put a hash into the file name.
bool has_hash(const std::string& name);

/// Whether a user's pattern, which is a stem, a name or a glob, covers the library called `name`.
bool pattern_covers(const std::string& pattern, const std::string& name);

}  // namespace rocwheel::policy
