#pragma once

#include "policy/codes.hpp"
#include "scan/scanner.hpp"
#include "scan/symbols.hpp"

namespace rocwheel::audit {

inline constexpr std::uint64_t kPypiSizeLimit = 100 * io::kMiB;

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

/// Errors first. What the policy silences is left out, and one cause in many files is one finding.
Findings examine(const Examination& examination);

/// The part of `examine` that can be asked of an output which is not yet written.
Findings find_missing_members(const policy::Policy& policy, const std::vector<archive::Member>& members);
/// The same for `variables`, each with the path that it is set to, and the paths that the output installs.
Findings find_missing_paths(const policy::Policy& policy, const std::map<std::string, std::string>& variables,
                            const Strings& installed);

// From where an artifact is judged. The flags of a scan and of an examination must agree, and are set here.

enum class Viewpoint : std::uint8_t {
  inventory,            ///< What does it need, whether or not this machine has that?
  builder,              ///< Can it be repaired on this machine?
  user,                 ///< Does it work as it is, with what its policy leaves to this machine?
  user_of_any_host,     ///< The same, by its own files alone, so that every machine gives one answer.
  user_with_this_host,  ///< The same as `user`, and what this machine's libraries need counts too.
};

scan::Options search_as(Viewpoint viewpoint, scan::Options search);

/// Of a graph that was scanned with `search_as` the same viewpoint.
Examination examination_as(Viewpoint viewpoint, const archive::Artifact& artifact, const scan::Graph& graph,
                           const policy::Policy& policy);

// PyPI takes a wheel for a zip bomb if it unpacks to over 64 MiB, and to over 50 times its size.

inline constexpr std::uint64_t kPypiAlwaysUnpacks = 64 * io::kMiB, kPypiHighestRatio = 50;

/// Why PyPI would refuse the wheel for that; "" if it would not.
inline std::string explain_refused_ratio(const archive::Artifact& wheel) {
  const std::uint64_t unpacked = wheel.unpacked_size();
  if (!wheel.wheel || unpacked <= kPypiAlwaysUnpacks || unpacked <= kPypiHighestRatio * wheel.stored_size)
    return "";
  return fmt::format("PyPI refuses a wheel that unpacks to over 50 times its size, as {} does",
                     io::printable(io::file_name(wheel.path)));
}

}  // namespace rocwheel::audit
