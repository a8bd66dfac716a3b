#pragma once

// All that an audit has to say, apart from how it is shown.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "rocwheel/audit/findings.hpp"
#include "rocwheel/audit/targets.hpp"
#include "rocwheel/policy/releases.hpp"
#include "rocwheel/scan/compatibility.hpp"

namespace rocwheel::audit {

/// A file of the artifact, or a library that something in the graph asks for.
struct Library {
  struct Need {
    std::size_t library;
    std::string link, how;
    bool required = true;
    scan::Link kind = scan::Link::needed;  ///< What `link` spells.
  };

  std::string name;
  std::string path;    ///< Its member or host path; "" if it was not found.
  std::string action;  ///< "own", or what the policy does with it.
  std::string rule, package, pip;
  bool is_rocm = false, is_root = false;
  std::string reach;  ///< "direct", "indirect", or "hidden" if only a dlopen leads to it; "" for a root.
  std::uint64_t size = 0, data_size = 0;
  std::vector<Need> needs;
  bool is_own = false, is_system = false;             ///< What `action` spells as "own" and "system".
  std::string module = {};                            ///< The dotted name of an extension module.
  policy::Action treatment = policy::Action::vendor;  ///< What `action` spells, unless `is_own`.
};

/// What one GPU's user of a split wheel installs.
struct Download {
  std::string requirement;  ///< Such as "pkg[device-gfx942]".
  Strings gpus;             ///< None if it is for all.
  Strings wheels;           ///< File names.
  std::uint64_t size = 0;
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
  std::vector<std::pair<std::string, std::optional<std::uint64_t>>>
      estimates;  ///< None if a library is missing.
  Findings findings;
  std::string path = {};  ///< The artifact, as it was named.
  bool was_read = true;
  std::vector<Download> downloads = {};  ///< For a split wheel.

  [[nodiscard]] std::size_t count(policy::Severity severity) const;
  [[nodiscard]] std::map<gpu::Target, std::uint64_t> bytes_by_target() const;
};

Report make_report(const Examination& subject, scan::Compatibility compatibility);

/// The shortest chain from each root to each library that `pattern` covers, as indices into `libraries`.
std::vector<std::vector<std::size_t>> explain(const Report& report, const std::string& pattern);

}  // namespace rocwheel::audit
