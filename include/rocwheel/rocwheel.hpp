#pragma once

// The three commands as library calls, each from a request to a result. Link rocwheel::pipeline.
//
// A call throws Error if it cannot do what was asked. It prints no result, reads none of rocwheel's settings
// from pyproject.toml, installs no signal handler, and leaves nothing behind for the next call.

#include <cstdint>
#include <cstdio>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace rocwheel {

using Strings = std::vector<std::string>;

/// The values are the program's exit codes.
enum class Failure : std::uint8_t { error = 1, refused = 2, unavailable = 3 };

/// Its message names the file, the cause and what to do.
class Error : public std::runtime_error {
 public:
  Error(Failure failure, const std::string& message) : std::runtime_error(message), failure_(failure) {}
  [[nodiscard]] Failure failure() const { return failure_; }

 private:
  Failure failure_;
};

namespace io {

enum class LogLevel : std::uint8_t { error, warning, note, detail };
using LogSink = std::function<void(LogLevel, const std::string&)>;

/// A dotted number, such as a ROCm release or the tail of a symbol version. Compares numerically.
using Version = std::vector<unsigned>;

/// Bounds on what an artifact may ask of us, each well above what real wheels bring.
struct Limits {
  std::uint64_t members = 500'000;
  std::uint64_t size = 64'000'000'000;  ///< Of all members, unpacked.
  std::uint64_t depth = 128;        ///< Of folders, of links to links, and of libraries that need libraries.
  std::uint64_t graph = 1'000'000;  ///< Edges between libraries.
};

}  // namespace io

namespace policy {

enum class Action : std::uint8_t {
  vendor,
  external,
  forbidden,
  system,  ///< Every machine of the platform has it.
  drop,    ///< The interpreter's own library, which an extension must not link.
};
std::string_view to_string(Action action);

enum class Severity : std::uint8_t { error, warning, note };
std::string_view to_string(Severity severity);

/// The kind of a finding.
struct Code {
  std::string_view name;
  Severity severity;
  bool refusal = false;  ///< The policy says no, rather than something being broken: exit code 2.

  bool operator==(const Code&) const = default;
};

}  // namespace policy

namespace audit {

struct Finding {
  policy::Code code;
  std::string subject;  ///< The library or member, which is what `silence` matches.
  std::string message;
  std::string fix;
  Strings details = {};
  Strings files = {};      ///< If it stands for the same finding in several members: all of them.
  bool from_host = false;  ///< Only a library of this machine shows it.

  [[nodiscard]] bool is_error() const { return code.severity == policy::Severity::error; }
  /// The message, the details and the fix, on several lines.
  [[nodiscard]] std::string text() const;
  bool operator==(const Finding&) const = default;
};
using Findings = std::vector<Finding>;

/// What one GPU's user of a split wheel installs.
struct Download {
  std::string requirement;  ///< Such as "pkg[device-gfx942]".
  Strings gpus;             ///< None if it is for all.
  Strings wheels;           ///< File names.
  std::uint64_t size = 0;
};

/// What shaking saves of one library. Sizes are in bytes as installed, for the chosen GPUs.
struct Saving {
  std::string library;
  bool dropped = false;
  std::uint64_t host_size = 0;    ///< Blanked; for a dropped library, all but its device code.
  std::uint64_t device_size = 0;  ///< Of the bundles that go.
  std::uint64_t data_size = 0;    ///< Of the data files that go.
  std::uint64_t removed_exports = 0;
  std::uint64_t undecoded_functions = 0;  ///< Live ones, for which all that their bytes could name was kept.
  std::string stays_whole = {}, keeps_exports = {};  ///< Why, if so.
  Strings rules_off = {};  ///< The rules for it that were confirmed only on other releases.

  [[nodiscard]] std::uint64_t total() const { return host_size + device_size + data_size; }
};

}  // namespace audit

namespace verify {

enum class Level : std::uint8_t {
  none,
  static_only,
  load,       ///< static and load, both required.
  automatic,  ///< Whatever this machine can run.
  gpu,        ///< All, with launch required.
};

enum class Kind : std::uint8_t { static_check, load, compile, launch, run, device };
std::string_view to_string(Kind kind);

enum class Status : std::uint8_t { passed, failed, skipped };
std::string_view to_string(Status status);

struct Check {
  Kind kind = Kind::static_check;
  Status status = Status::skipped;
  std::string detail;
  bool emulated = false;         ///< It ran under AMD's emulator, and on no real GPU.
  bool opened_binaries = false;  ///< For `load`: the loader took at least one of the artifact's binaries.
};
using Checks = std::vector<Check>;

struct Result {
  Checks checks;              ///< Always one of each Kind, in that order.
  std::vector<Kind> not_run;  ///< The required checks that were skipped.

  [[nodiscard]] const Check& check(Kind kind) const { return checks.at(static_cast<std::size_t>(kind)); }
  [[nodiscard]] bool failed() const;
  [[nodiscard]] bool ok() const { return !failed() && not_run.empty(); }
};

}  // namespace verify

namespace api {

std::string_view version();

// The requests. Each field does what the flag of its name does.

/// The policies to apply, and the flags that amend them. A library is named by a stem, a name or a glob.
struct PolicyChoice {
  Strings names = {};  ///< Built-in policies or files. With none, it is "bundled".
  /// For audit and verify: `names` is only a default, and the policy that an artifact records comes first.
  bool yields_to_record = false;
  Strings include = {}, exclude = {}, keep_names = {};
  bool clear_execstack = false;
  bool allow_mixed_rocm = false;
  bool prefer_own_copies = false;
  bool python_loader = true;
  std::optional<bool> runtime_from_driver = {};
  bool headers = false;
  Strings added_data = {};   ///< Each is "SOURCE:DEST".
  Strings borrow_from = {};  ///< Installed distributions whose libraries stay theirs.
  bool shake = false;
  Strings keep_symbols = {};  ///< Globs of the exports that stay all the same.
};

struct SearchOptions {
  std::string rocm_path = {};
  Strings add_paths = {};
  /// Replaces LD_LIBRARY_PATH and the system's folders, as auditwheel's --ldpaths does.
  std::optional<Strings> only_paths = {};
  std::string sysroot = {};
  unsigned jobs = 1;
  io::Limits limits = {};
};

/// What all three requests have.
struct Inputs {
  Strings paths = {};
  PolicyChoice policy = {};
  std::string gfx = {};
  SearchOptions search = {};
};

struct PlanOptions {
  std::string libs_suffix = ".libs";
  std::string platform = {};  ///< "" for the lowest true tag.
  bool only_platform = false;
  bool update_tags = true;
  bool check_isa = true;
  bool tag_version = false;
  Strings namespaces = {};  ///< Packages whose __init__.py other distributions share.
  /// For an output that is no wheel: its extension, such as "tar.zst". With "", it has the input's form.
  std::string archive = {};
};

struct CheckOptions {
  verify::Level level = verify::Level::automatic;
  std::string python = {};  ///< "" to look for one that suits the wheel.
  std::string code = {};    ///< For the run check.
  double timeout_seconds = 300;
  Strings emulate = {};       ///< GPUs on which AMD's emulator is to run the launch and run checks.
  std::string emulator = {};  ///< Its prefix; "" to look for it.
  /// Run the checks in a new environment, into which pip or uv has installed what the wheel requires.
  bool install_requirements = false;
  /// For the run check: a program, by its path in the artifact, and its arguments, quoted as for a shell.
  std::string program = {};
  bool runs_on_virtual_gpu = false;  ///< The run check gets it in place of the machine's own GPUs.

  [[nodiscard]] bool has_something_to_run() const { return !code.empty() || !program.empty(); }
};

struct RepairRequest {
  Inputs inputs = {};
  std::string output_folder = "wheelhouse";
  PlanOptions plan = {};
  CheckOptions checks = {};
  bool strip = false;
  bool allow_pure = false;
  bool dry_run = false;
  int compression_level = 5;
  std::string cache_folder = {};  ///< "" for no cache.
  std::uint64_t cache_size = 10'000'000'000;
  bool split = false;
  std::optional<std::uint64_t> max_size = {};  ///< Of each output. It takes the place of the policy's.
  std::string runtime_name = {};
  bool one_folder = false;
  bool auto_extra = false;
  std::string debug_folder = {};  ///< Where to keep what is stripped; "" for nowhere.
};

struct AuditRequest {
  Inputs inputs = {};
  bool estimate_sizes = true;
  /// What this machine's libraries show of a finished artifact counts for its verdict.
  bool counts_host = false;
  std::string python = {};    ///< In whose environment other distributions are; "" for the usual interpreter.
  std::string why_live = {};  ///< With `shake`: a library or symbol, for the chain that keeps it.
  bool is_finished = false;   ///< Judge each as it is, whatever it holds.
  /// Also find the licences of what is vendored, and what shaking would drop. That takes seconds.
  bool in_depth = false;
};

struct VerifyRequest {
  Inputs inputs = {};
  CheckOptions checks = {};
};

// The results. Each has, in `json`, the whole document that its command prints with --json.

/// What an output is to the others.
enum class Role : std::uint8_t {
  whole,  ///< It is not split.
  main,
  runtime,
  device,
  part,      ///< What did not fit in one of those three.
  selector,  ///< The source package that chooses device wheels when it is installed.
};

/// One file or folder that a repair writes.
struct Output {
  struct Vendored {
    std::string name, path, origin, rule;
    std::uint64_t size = 0;
    bool is_rocm = false, from_cache = false;
  };
  struct External {
    std::string name, rule;
    policy::Action action = policy::Action::external;
    std::string supplier = {};  ///< Such as "the site's MPI", where the catalogue says.
  };
  struct Pruned {
    std::size_t binaries = 0;
    std::uint64_t before = 0, after = 0;
  };

  std::string input, output, policy;
  std::string note;  ///< Why nothing was changed, if that is so.
  Role role = Role::whole;
  std::uint64_t size = 0, data_size = 0;
  std::size_t data_files = 0;
  io::Version release;
  std::string glibc;  ///< The oldest that an application for Linux runs with.
  Strings gpus, requirements;
  Strings served;  ///< `gpus`, with the settings or members named wherever the code does not serve them all.
  Strings lacks;   ///< Each library that some of the GPUs do without, with those GPUs.
  std::string raised_tag;  ///< The tag that its own files allow, and what made it newer; "" if nothing did.
  bool is_for_windows = false;
  Strings windows_runtimes;  ///< Each DLL that the display driver has too, with the rule for it.
  std::vector<Vendored> vendored;
  std::vector<External> externals;
  Strings steps;  ///< The plan, a line for each thing, with the rule behind it.
  verify::Checks checks;
  Pruned pruned;
  std::vector<audit::Saving> savings;
  std::vector<audit::Download> downloads;  ///< For a main wheel.
  Strings projects;                        ///< Those of the other wheels of its set.

  /// Whether it is in a set, and is not the main one.
  [[nodiscard]] bool is_sibling() const { return role != Role::whole && role != Role::main; }
};

struct RepairResult {
  std::vector<Output> outputs;
  std::string json;
};

struct AuditResult {
  struct Report {
    std::string artifact, policy, platform;
    io::Version release;
    std::optional<Strings> gpus;  ///< Nothing if no part of it restricts them.
    std::uint64_t size = 0;
    Strings libraries;
    audit::Findings findings;
    std::vector<audit::Download> downloads;
    bool was_read = true;  ///< If not, it has that finding alone.
  };
  std::vector<Report> reports;
  std::string json;

  /// Whether no report has an error.
  [[nodiscard]] bool ok() const;
  [[nodiscard]] bool all_read() const;
};

struct VerifyResult {
  struct Verdict {
    std::string artifact, policy;
    verify::Result result;
    std::vector<audit::Download> downloads = {};
  };
  std::vector<Verdict> verdicts;
  std::string json;

  [[nodiscard]] bool failed() const;
  /// Whether nothing failed, and every required check ran.
  [[nodiscard]] bool ok() const;
};

/// A repair that findings or checks stopped.
class Rejection : public Error {
 public:
  Rejection(Failure failure, const std::string& message, audit::Findings findings, verify::Checks checks = {})
      : Error(failure, message), findings_(std::move(findings)), checks_(std::move(checks)) {}

  [[nodiscard]] const audit::Findings& findings() const { return findings_; }
  [[nodiscard]] const verify::Checks& checks() const { return checks_; }

 private:
  audit::Findings findings_;
  verify::Checks checks_;
};

/// Hears what happens during a call. Any member may be left empty.
struct Diagnostics {
  io::LogSink message = {};  ///< Warnings and notes, from any thread. They go to stderr if this is empty.
  /// While an output is written: its name, how many bytes are done, and of how many.
  std::function<void(const std::string&, std::uint64_t, std::uint64_t)> progress = {};
  /// Each output of a repair, once it is in place.
  std::function<void(const Output&)> repaired = {};
};

/// All outputs of one input appear together, or none does. Those of earlier inputs stay if a later one fails.
/// With `split`, the outputs of all inputs appear together.
RepairResult repair(const RepairRequest& request, const Diagnostics& diagnostics = {});
AuditResult audit(const AuditRequest& request, const Diagnostics& diagnostics = {});
VerifyResult verify(const VerifyRequest& request, const Diagnostics& diagnostics = {});

}  // namespace api
}  // namespace rocwheel
