#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "rocwheel/archive/artifact.hpp"
#include "rocwheel/policy/codes.hpp"
#include "rocwheel/scan/graph.hpp"
#include "rocwheel/scan/symbols.hpp"

namespace rocwheel::audit {

inline constexpr std::uint64_t kPypiSizeLimit = 100 * io::kMiB;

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
};

using Findings = std::vector<Finding>;

enum class Question : std::uint8_t {
  needs,       ///< What does it need? ROCm that this machine lacks is no fault of the artifact's.
  repairable,  ///< Can it be repaired here, under this policy?
  finished,    ///< Does it work as it is?
};

/// An artifact, as it was scanned, and what is asked of it.
struct Examination {
  const archive::Artifact& artifact;
  const scan::Graph& graph;
  const policy::Policy& policy;
  Question question = Question::needs;
  gpu::Choices gpus = {};
  scan::SymbolReport symbols = {};
  bool gpus_are_automatic = false;  ///< `gpus` is what "--gfx auto" gave.
  /// The wheels whose tags and records are to be checked: the artifact, or those that it was put together
  /// from.
  std::vector<const archive::Artifact*> packages = {};
  unsigned jobs = 1;
  bool ignores_host = false;  ///< As the scan did.
  /// By a library's name, the installed distribution that has it.
  std::map<std::string, std::string> owners = {};
};

using Case = Examination;

/// Errors first. What the policy silences is left out, and one cause in many files is one finding.
Findings examine(const Examination& subject);

/// The part of `examine` that can be asked of an output which is not yet written.
Findings find_missing_members(const policy::Policy& policy, const std::vector<archive::Member>& members);
/// The same for `variables`, each with the path that it is set to, and the paths that the output installs.
Findings find_missing_paths(const policy::Policy& policy, const std::map<std::string, std::string>& variables,
                            const Strings& installed);

}  // namespace rocwheel::audit
