#pragma once

// The verifier and the code that it runs in a child talk through files: the job, the rules for libraries, the
// rules for other files, and the events. Each is a series of pairs: a letter for the key, a value, and a NUL.
// A value with several fields has one on each line.
//
// This is the one definition. rocwheel_protocol.py reads the keys and variables from this text, so each key
// stays on a line of its own.

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace rocwheel::probe {

inline constexpr const char* kJobVariable = "ROCWHEEL_PROBE_JOB";
inline constexpr const char* kLibraryRulesVariable = "ROCWHEEL_PROBE_LIBRARIES";
inline constexpr const char* kFileRulesVariable = "ROCWHEEL_PROBE_FILES";
inline constexpr const char* kEventsVariable = "ROCWHEEL_PROBE_EVENTS";
/// A folder in which driver.py leaves the name of each library that another distribution's Python code opens.
inline constexpr const char* kOthersVariable = "ROCWHEEL_PROBE_OTHERS";

/// What the child is to do.
enum class Job : std::uint8_t {
  site,             ///< The folder that the artifact is installed in.
  loader,           ///< A module that a repair added.
  unfound,          ///< A library that may stay outside, and that the verifier found nowhere.
  requirement,      ///< A distribution that the wheel requires; the marker.
  assumed,          ///< A library; the requirement that may hold it; the site's folders that are searched.
  provider,         ///< A wheel that lends libraries, in words; its folders; each library.
  provider_module,  ///< What to import ahead of a back end.
  stand_in,         ///< An absent module, whose import is to succeed all the same.
  imported_by,      ///< A module; the one that the policy says imports it.
  entry,            ///< A package or module that a user imports.
  loaded_first,     ///< A library that the policy says is loaded ahead of the files that need it.
  extension,        ///< An extension module to import after the entries.
  extension_alone,  ///< One to import in a process of its own, since another could bring what it lacks.
  back_end,         ///< A back end's file.
  code,             ///< The user's code.
  program_library,  ///< A library that a program links, and that its plug-ins may therefore use.
  open_alone,       ///< A library to open in a process of its own.
  open,             ///< A library to open.
  runtime,          ///< A name under which the artifact's code may open the GPU runtime.
  platform,         ///< "amd" or "nvidia".
  compile,          ///< The target to compile the test kernel for; the file for the result.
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
  leave_at_once,    ///< Exit without taking anything down.
};

/// What happened in the child. outcomes.cpp says what each means for a check.
enum class Event : std::uint8_t {
  guarded,              ///< The loader took the audit library.
  step,                 ///< The file that is about to be tried, if any; what is about to be done.
  done,                 ///< The probe reached its end.
  fault,                ///< The file at fault, if any; what went wrong.
  obstacle,             ///< What this machine lacks for the check.
  remark,               ///< Something worth saying.
  imported,             ///< A module.
  import_refused,       ///< A module; the loader's error.
  import_raised,        ///< A module; its error.
  import_unmet,         ///< A module; the library or provider that it needs, and that is not here.
  import_lacks_module,  ///< A module; the error that says which module is not installed.
  extra_lacks_module,   ///< The same, with every requirement installed and other extensions imported.
  private_raised,       ///< A private module that bound; the error that importing it directly gave.
  loaded_through,       ///< A module or library that does not load directly; the module that does load it.
  missed,               ///< A module that the wheel asked for in vain, during an import that then raised.
  requirement_absent,   ///< A distribution.
  unmet,                ///< What is to come from outside, and is not here.
  provider_lacks,       ///< A provider and its folder, in words; the libraries that it lacks.
  unbound,              ///< A file; the loader's error, with all of the artifact's other libraries loaded.
  refused_alone,        ///< A file; the loader's error, with only the modules imported.
  needs_program,        ///< A plug-in that opens once the libraries of the artifact's programs are loaded.
  crashed_alone,        ///< A file; the number of the signal.
  sought,               ///< One of the unfound libraries; who asked.
  lacking,              ///< One of the unfound libraries, which nothing has loaded.
  inside,               ///< A library of the artifact's; who asked.
  leak,                 ///< A library of the host's that was refused; who asked.
  by_path,              ///< A leak or a loaded library, which a binary named by its whole path; who asked.
  file_leak,            ///< A file of the host's that was refused; who asked.
  hidden,               ///< A file of the host's that was looked for; who asked.
  absent,               ///< A file that the artifact does not have; who asked.
  loaded,               ///< In a trace: a library's path; who asked. On Windows: a DLL's path.
  dlopened,             ///< In a trace: what dlopen was given; who called it.
  symbol_sought,        ///< In a trace: what dlsym was given; nothing.
  opened,               ///< In a trace: a file; who opened it.
  ran,                  ///< In a trace: a program; who ran it.
  dll_folder,           ///< On Windows: a folder that the import added to the search.
  on_path,              ///< The same, for one that it put on PATH.
  hip_runtime,          ///< The path of one that is loaded.
  hsa_runtime,          ///< The same.
  compiler,             ///< The path of the library that compiled the test kernel.
  looked_up,            ///< How many code objects comgr found.
  virtual_gpu,          ///< The virtual driver was used.
  target,               ///< A GPU's target ID.
  device,               ///< A GPU on which the test kernels did well, in words.
  ready,                ///< The runtime's version, once it has started and passed the test kernels.
  code_objects,         ///< How many were loaded.
  kernels,              ///< How many were resolved.
  called,               ///< The name of a library.
};

/// What the guards and the virtual driver go by. Unless it says otherwise, each is a glob.
enum class Rule : std::uint8_t {
  trace,               ///< Refuse nothing, and report all.
  inside,              ///< The artifact's files.
  allow,               ///< The names of libraries that may come from the host.
  allow_path,          ///< Their paths.
  agent,               ///< The names of the files through which Python code opens libraries.
  deny,                ///< The names that those may not take from the host.
  unfound,             ///< The names whose search is reported.
  preload,             ///< The path for a name in LD_PRELOAD.
  hide,                ///< Files of the host's. A `from` follows each.
  from,                ///< The names of the libraries that they are hidden from.
  never_hide,          ///< The artifact's files and the clean room's.
  scratch,             ///< The clean room's own files.
  optional,            ///< Hidden files that are not reported.
  report_absent,       ///< Report the files that are sought in the artifact in vain.
  plumbing,            ///< The names of libraries that open files for their callers.
  virtual_root,        ///< The folder into which the next two lead.
  virtual_path,        ///< Paths of the driver's.
  virtual_to_look_at,  ///< The same, unless they are opened.
  gpu_device,          ///< The path of a file that stands for a device.
  gpu_id,              ///< A number, as the next three are.
  gpu_family,
  gpu_memory,
  gpu_xnack,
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

  void add(Key key, std::string_view value = "") {
    pairs_.emplace_back(1, letter_of(key)).append(value.substr(0, value.find('\0')));
  }

  [[nodiscard]] std::vector<std::string> all(Key key) const {
    std::vector<std::string> values;
    for (const std::string& pair : pairs_) {
      if (pair[0] == letter_of(key)) values.push_back(pair.substr(1));
    }
    return values;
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

}  // namespace rocwheel::probe

namespace rocwheel::verify {

using probe::Event;
using probe::Job;
using probe::Pairs;
using probe::Rule;

}  // namespace rocwheel::verify
