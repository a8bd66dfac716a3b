#pragma once

// All that an audit has to say, apart from how it is shown.

#include "audit/findings.hpp"
#include "audit/targets.hpp"
#include "policy/releases.hpp"
#include "scan/compatibility.hpp"

namespace rocwheel::audit {

/// A file of the artifact, or a library that something in the graph asks for.
struct Library {
  struct Need {
    std::size_t library;
    scan::Link link;
    scan::SearchRule found_by;
    bool required;
  };
  enum class Reach : std::uint8_t {
    root,
    direct,
    indirect,
    hidden
  };  ///< Only a dlopen leads to a hidden one.

  std::string name;
  std::string path;                                ///< Its member or host path; "" if it was not found.
  policy::Action action = policy::Action::vendor;  ///< It says nothing of one that `is_own`.
  std::string rule, package, pip;
  std::string module;  ///< The dotted name of an extension module.
  Reach reach = Reach::root;
  std::uint64_t size = 0, data_size = 0;
  std::vector<Need> needs;
  bool is_rocm = false, is_root = false, is_own = false, is_forwarder = false;
  bool from_host = false;  ///< For a finished artifact: its path and size, or all of it, are this machine's.

  [[nodiscard]] bool is_system() const { return !is_own && action == policy::Action::system; }
  [[nodiscard]] std::string describe_action() const {
    return std::string(is_own ? "own" : to_string(action));
  }
  /// "" for a root.
  [[nodiscard]] std::string describe_reach() const {
    return std::array{"", "direct", "indirect", "hidden"}.at(static_cast<std::size_t>(reach));
  }
};

/// A library that a repair vendored, or would.
struct Licensed {
  std::string name, version, licence;
  Strings texts = {};  ///< The licence files that go with it.
};

/// Where a finished artifact gets its ROCm.
struct RocmSource {
  enum class Kind : std::uint8_t { none, inside, requirement, install };
  Kind kind = Kind::none;
  std::string provider = {};  ///< In words.
  bool is_inferred = false;   ///< Neither a repair's record nor the user said so.
};

struct BackEnd {
  Strings files;
  scan::BackEnd::Vendor vendor = scan::BackEnd::Vendor::none;
  io::Version release = {};
  std::optional<gpu::Targets> gpus = {};
  Strings cuda_targets = {};
};

/// What the auditing machine adds to the report on a finished artifact.
struct HostView {
  io::Version release = {};  ///< Of the ROCm that it has for the artifact's libraries.
  bool counts = false;       ///< Its findings are then among the report's own, and not here.
  Findings findings = {};
};

/// What a repair with --shake would do.
struct ShakingEstimate {
  std::vector<Saving> savings = {};
  std::optional<std::uint64_t> size = {};  ///< Of the output.
  /// From a root to the library or symbol that was asked about. Empty if that is not live.
  Strings chain = {};
};

struct Report {
  std::string artifact, policy, architecture;
  std::uint64_t size = 0, unpacked_size = 0;
  io::Version release;
  std::optional<policy::Drivers> drivers;
  scan::Compatibility compatibility;
  std::vector<Library> libraries;
  std::vector<Coverage> coverage;
  std::optional<gpu::Targets> gpus;
  /// None if a library is missing.
  std::vector<std::pair<std::string, std::optional<std::uint64_t>>> estimates;
  Findings findings;
  std::string path = {};  ///< The artifact, as it was named.
  bool was_read = true;
  std::vector<Download> downloads = {};  ///< For a split wheel.
  bool uses_rocm = false;
  std::string release_evidence = {};  ///< Set if `release` is the artifact's own word.
  RocmSource source = {};
  std::vector<BackEnd> back_ends = {};
  Strings cuda_targets = {};          ///< Those that every binary with CUDA code has, outside the back ends.
  std::optional<HostView> host = {};  ///< Set if the artifact was judged by itself.
  scan::ReleaseClaim compiled_by = {};  ///< As the graph's.
  std::vector<Licensed> licences = {};
  std::optional<ShakingEstimate> shaking = {};

  [[nodiscard]] bool ok() const { return count(policy::Severity::error) == 0; }
  [[nodiscard]] std::size_t count(policy::Severity severity) const;
  [[nodiscard]] std::map<gpu::Target, std::uint64_t> bytes_by_target() const;
};

std::vector<std::size_t> list_root_indices(const std::vector<Library>& libraries);

Report make_report(const Examination& examination, scan::Compatibility compatibility);

/// Adds to the report on a finished artifact what the same examination shows with this machine's libraries.
void add_host_view(const Examination& with_host, bool counts, Report& report);

/// The shortest chain from each root to each library that `pattern` covers, as indices into `libraries`.
std::vector<std::vector<std::size_t>> explain(const Report& report, const std::string& pattern);

}  // namespace rocwheel::audit
