#pragma once

// The three commands as library calls, each from a request to a result. Link rocwheel::pipeline.
//
// A call throws Error if it cannot do what was asked. It prints no result, reads no settings from
// pyproject.toml, and installs no signal handler.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "rocwheel/archive/writer.hpp"
#include "rocwheel/audit/report.hpp"
#include "rocwheel/io/log.hpp"
#include "rocwheel/report/repair.hpp"
#include "rocwheel/verify/verify.hpp"

namespace rocwheel::api {

std::string_view version();

/// Hears what happens during a call. Any member may be left empty.
struct Diagnostics {
  io::LogSink message = {};  ///< Warnings and notes, from any thread. They go to stderr if this is empty.
  /// While an output is written: its name, how many bytes are done, and of how many.
  std::function<void(const std::string&, std::uint64_t, std::uint64_t)> progress = {};
  /// Each output of a repair, once it is in place.
  std::function<void(const report::Repair&)> repaired = {};
};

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
  Strings added_data = {};    ///< Each is "SOURCE:DEST".
  Strings borrow_from = {};   ///< Installed distributions whose libraries stay theirs.
  bool shake = false;         ///< Drop from the vendored files what the artifact cannot reach.
  Strings keep_symbols = {};  ///< Globs of the exports that stay all the same.
};

/// What all three requests have.
struct Inputs {
  Strings paths = {};
  PolicyChoice policy = {};
  std::string gfx = {};  ///< As --gfx takes it.
  scan::Options search = {};
};

struct RepairRequest {
  Inputs inputs = {};
  std::string output_folder = "wheelhouse";
  plan::Options plan = {};      ///< Its `gpus` come from `inputs`.
  verify::Options checks = {};  ///< Its `gpus` and `scan` come from `inputs`.
  bool strip = false;
  bool allow_pure = false;
  bool dry_run = false;
  int compression_level = archive::kDefaultLevel;
  std::string cache_folder = {};  ///< "" for no cache.
  std::uint64_t cache_size = archive::Cache::kDefaultCapacity;
  /// Puts the vendored files in wheels of their own: one for all GPUs, and one for each entry of `gfx`.
  bool split = false;
  std::optional<std::uint64_t> max_size = {};  ///< Of each output. It takes the place of the policy's.
  std::string runtime_name = {};               ///< For a runtime wheel that several projects share.
  bool one_folder = false;                     ///< Several policies get no subfolders.
  /// With `split`: adds the extra "device-auto", and the source package that it requires.
  bool auto_extra = false;
  std::string debug_folder = {};  ///< Where to keep what is stripped; "" for nowhere.
};

struct RepairResult {
  std::vector<report::Repair> outputs;
};

/// A repair that findings or checks stopped.
class Rejection : public Error {
 public:
  Rejection(Failure failure, const std::string& message, audit::Findings findings,
            std::vector<report::Check> checks = {})
      : Error(failure, message), findings_(std::move(findings)), checks_(std::move(checks)) {}
  [[nodiscard]] const audit::Findings& findings() const { return findings_; }
  [[nodiscard]] const std::vector<report::Check>& checks() const { return checks_; }

 private:
  audit::Findings findings_;
  std::vector<report::Check> checks_;
};

/// All outputs of one input appear together, or none does. Those of earlier inputs stay if a later one fails.
/// With `split`, the outputs of all inputs appear together.
RepairResult repair(const RepairRequest& request, const Diagnostics& diagnostics = {});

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

struct AuditResult {
  std::vector<audit::Report> reports;

  /// Whether no report has an error.
  [[nodiscard]] bool ok() const;
  /// False if one of several artifacts could not be opened. Its report then has that finding alone.
  [[nodiscard]] bool all_read() const;
};

AuditResult audit(const AuditRequest& request, const Diagnostics& diagnostics = {});

struct VerifyRequest {
  Inputs inputs = {};
  verify::Options checks = {};  ///< Its `gpus` and `scan` come from `inputs`.
};

struct VerifyResult {
  struct Verdict {
    std::string artifact, policy;
    verify::Result result;
    std::vector<audit::Download> downloads = {};  ///< For a split wheel.
  };
  std::vector<Verdict> verdicts;

  [[nodiscard]] bool failed() const;
  /// Whether nothing failed, and every required check ran.
  [[nodiscard]] bool ok() const;
};

VerifyResult verify(const VerifyRequest& request, const Diagnostics& diagnostics = {});

}  // namespace rocwheel::api
