#pragma once

// The verifier and the code that it runs in a child talk through three files in one folder: "job", "rules"
// and "events". Each is a series of pairs: a letter for the key, a value, and a NUL. A value with several
// fields has one on each line. A second job lies beside the Python files, and holds for every child.
//
// This is the one definition. rocwheel_protocol.py reads the keys from this text, so each stays on a line of
// its own.

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace rocwheel::probe {

inline constexpr const char* kFolderVariable = "ROCWHEEL_PROBE";

// The guard runs inside the loader and cannot call Python, so that marks a thread by blocking one
// of these signals. A handler for the first says that it is at work: fork keeps that, and exec drops it.
inline constexpr int kOthersSignal = 59;  ///< The thread works for another distribution.
inline constexpr int kAskingSignal = 60;  ///< It only asks whether a library is loaded, with RTLD_NOLOAD.

inline constexpr std::uint32_t kVirtualGpuId = 4242;
inline constexpr std::uint64_t kVirtualMemory = std::uint64_t{16} << 30U;
inline constexpr std::size_t kBundleTable = 4096;  ///< As much of a bundle as the runtime shows to comgr.

/// What the child is to do.
enum class Job : std::uint8_t {
  site,             ///< The folder that the artifact is installed in.
  loader,           ///< A module that a repair added.
  distribution,     ///< The name of one of the wheels that are installed.
  replaced,         ///< A file of the interpreter's that installing them would remove.
  folder,           ///< An entry of the interpreter's sys.path.
  path_file,        ///< A .pth file of its distributions.
  owned,            ///< A library or an editable folder that they have elsewhere.
  trace,            ///< Hide no module.
  hosts_rocm,       ///< The root of a ROCm that the policy leaves to the user.
  provider,         ///< A wheel that lends libraries, in words; its folders; its marks; each library.
  stand_in,         ///< An absent module, whose import is to succeed all the same.
  imported_by,      ///< A module; the one that the policy says imports it.
  prepare,          ///< A module to import first, for whatever it loads. It may fail.
  loaded_first,     ///< A library that the policy says is loaded ahead of the files that need it.
  entry,            ///< The package or module whose import is judged.
  watch,            ///< A binary, of which to say whether the import loaded it; its module, if it is one.
  seek_importers,   ///< A binary, for the public modules that import it; its module, if it is one.
  open_by_ctypes,   ///< A library to open as Python code would, so that a repair's loader sees it.
  code,             ///< The user's code.
  program_library,  ///< A library that a program links, and that its plug-ins may therefore use.
  open_alone,       ///< A library to open in a process of its own.
  open,             ///< A library to open.
  runtime,          ///< A name under which the artifact's code may open the GPU runtime.
  nvidia,           ///< The artifact is for NVIDIA's GPUs.
  compile,          ///< The target of the test kernel, if one is wanted; the file for the result.
  headers,          ///< That kernel is to include HIP's headers.
  bundle,           ///< A bundle, in words; each target that it claims.
  tables_file,      ///< The start of each bundle.
  launch,           ///< Start the runtime.
  real,             ///< The GPU is the machine's.
  executes,         ///< The GPU executes kernels.
  test_kernels,     ///< Try the known-good kernels.
  prove_on,         ///< The number of the GPU on which to load the artifact's code.
  kernels_of,       ///< A binary whose kernels are to be resolved.
  image,            ///< A file of device code; the member that it came from.
  call,             ///< The catalogue's key of a library to call.
  omit,             ///< A library's path. It is not to be called.
  dll_folder,       ///< On Windows: a folder with DLLs that the user is to supply.
};

/// What happened in the child. outcomes.cpp says what each means for a check.
enum class Event : std::uint8_t {
  guarded,         ///< The loader took the audit library.
  step,            ///< The file that is about to be tried, if any; what is about to be done.
  done,            ///< The probe reached its end.
  fault,           ///< The file at fault, if any; what went wrong.
  obstacle,        ///< What this machine lacks for the check.
  remark,          ///< Something worth saying.
  imported,        ///< A module.
  importer,        ///< A public module that imports one of the binaries.
  raised,          ///< A module; the error that its import gave.
  missed,          ///< A module of another distribution, which that import asked for in vain.
  stopped_by,      ///< The one whose absence ended it.
  import_unmet,    ///< What that import needs of the machine, and did not find.
  installed,       ///< The metadata folder of each distribution that the interpreter has.
  unmet,           ///< What is to come from outside, and is not here.
  provider_lacks,  ///< A provider and its folder, in words; the libraries that it lacks.
  bound,           ///< A binary of the artifact's that is loaded, with all its symbols bound.
  unbound,         ///< A file, unless it is the program; the loader's error, with all other libraries loaded.
  refused_alone,   ///< A file; the loader's error, with none of them.
  ended_alone,     ///< A file; how the process that opened it ended: the signal; the exit code.
  sought,          ///< A library that is to come from outside; who asked.
  found,           ///< Such a one, or a library of the artifact's, that was allowed; who asked.
  leak,            ///< A library of the host's that was refused; who asked.
  tried,           ///< The same, but it is no fault if the asker does without it.
  by_path,         ///< A refused or loaded library, which was named by its whole path; who asked.
  file_leak,       ///< A file of the host's that was refused; who asked.
  hidden,          ///< A file of the host's that was looked for; who asked.
  absent,          ///< A file that the artifact does not have; who asked.
  loaded,          ///< In a trace: a library's path; who asked.
  borrowed,        ///< The same, for one that the clean room would have refused.
  dlopened,        ///< In a trace: what dlopen was given; who called it.
  symbol_sought,   ///< In a trace: what dlsym was given; nothing.
  opened,          ///< In a trace: a file; who opened it.
  ran,             ///< In a trace: a program; who ran it.
  dll_folder,      ///< On Windows: a folder that the import added to the search.
  on_path,         ///< The same, for one that it put on PATH.
  hip_runtime,     ///< The path of one that is loaded.
  hsa_runtime,     ///< The same.
  compiler,        ///< The path of the library that compiled the test kernel.
  looked_up,       ///< How many code objects comgr found.
  virtual_gpu,     ///< The virtual driver was used.
  target,          ///< A GPU's target ID.
  device,          ///< A GPU on which the test kernels did well, in words.
  ready,           ///< The runtime's version, once it has started and passed the test kernels.
  code_objects,    ///< How many were loaded.
  kernels,         ///< How many were resolved.
  called,          ///< The name of a library.
};

/// What the guards and the virtual driver go by. Unless it says otherwise, each is a glob.
enum class Rule : std::uint8_t {
  events,              ///< The path of that file.
  trace,               ///< Refuse nothing, and report all.
  inside,              ///< The artifact's files.
  allow,               ///< The names of libraries that may come from the host.
  allow_path,          ///< Their paths.
  site,                ///< The real paths of the files of the interpreter and its distributions.
  trusted,             ///< The names of the host's files that may open whatever they like.
  deny,                ///< The names that nobody else may open on the host.
  unfound,             ///< The names whose search is reported.
  preload,             ///< The path for a name in LD_PRELOAD.
  hide,                ///< Files of the host's. A `from` follows each.
  from,                ///< The names of the libraries that they are hidden from.
  variable,            ///< NAME=VALUE, which every process is to have.
  scratch,             ///< The clean room's own files, which include what the run has written to TMPDIR.
  notes,               ///< The folder in which each file that the run writes is noted.
  optional,            ///< Hidden files that are not reported.
  report_absent,       ///< Report the files that are sought in the artifact in vain.
  plumbing,            ///< The names of libraries that open files for their callers.
  virtual_root,        ///< The folder into which the next two lead.
  virtual_path,        ///< Paths of the driver's.
  virtual_to_look_at,  ///< The same, unless they are opened.
  gpu_device,          ///< The path of a file that stands for a device.
  gpu_family,          ///< A number.
  gpu_xnack,           ///< It is on.
};

template <class Key>
constexpr char letter_of(Key key) {
  return static_cast<char>('A' + static_cast<int>(key));
}

/// The first field of a value, and the rest.
inline std::pair<std::string, std::string> cut_field(const std::string& value) {
  const std::size_t end = value.find('\n');
  return {value.substr(0, end), end == std::string::npos ? "" : value.substr(end + 1)};
}

template <class Key>
class Pairs {
 public:
  Pairs() = default;
  explicit Pairs(std::string_view bytes) {
    // What follows the last NUL was cut short by its writer's death.
    for (std::size_t end = bytes.find('\0'); end != std::string_view::npos; end = bytes.find('\0')) {
      if (end != 0) pairs_.emplace_back(bytes.substr(0, end));
      bytes.remove_prefix(end + 1);
    }
  }

  Pairs& add(Key key, std::string_view value = "") {
    pairs_.emplace_back(1, letter_of(key)).append(value.substr(0, value.find('\0')));
    return *this;
  }

  void remove(Key key) {
    std::erase_if(pairs_, [key](const std::string& pair) { return pair[0] == letter_of(key); });
  }

  [[nodiscard]] std::vector<std::string> all(Key key) const {
    std::vector<std::string> values;
    for (const std::string& pair : pairs_) {
      if (pair[0] == letter_of(key)) values.push_back(pair.substr(1));
    }
    return values;
  }

  /// Calls `visit` with the key and the value of each pair, in order.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (const std::string& pair : pairs_) visit(static_cast<Key>(pair[0] - 'A'), pair.substr(1));
  }

  [[nodiscard]] std::string last(Key key) const {
    const std::vector<std::string> values = all(key);
    return values.empty() ? "" : values.back();
  }

  [[nodiscard]] bool contains(Key key) const { return !all(key).empty(); }

  [[nodiscard]] std::string bytes() const {
    std::string text;
    for (const std::string& pair : pairs_) text.append(pair).push_back('\0');
    return text;
  }

 private:
  std::vector<std::string> pairs_;  ///< Each is a letter and a value.
};

/// A kernel that a binary has registered with the HIP runtime. The probe asks kernel_registry.cpp for these.
struct RegisteredKernel {
  const char* file;     ///< The path of the binary; "" for the program.
  const void* wrapper;  ///< Stands for the bundle that holds it.
  const void* handle;   ///< What the binary launches it by.
  const char* name;
};

using ListKernels = const std::vector<RegisteredKernel>*();
inline constexpr const char* kListKernels = "rocwheel_list_kernels";

}  // namespace rocwheel::probe

namespace rocwheel::verify {

using probe::cut_field;
using probe::Event;
using probe::Job;
using probe::Pairs;
using probe::Rule;

}  // namespace rocwheel::verify
