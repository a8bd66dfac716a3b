#pragma once

// The shake stage: from the graphs of the artifacts that share their vendored files, what each of those files
// loses. It joins the graph and the facts about ROCm to the analysis.

#include <map>
#include <set>

#include "formats/archive/artifact.hpp"
#include "formats/archive/cache.hpp"
#include "formats/elf/erase.hpp"
#include "scan/graph.hpp"

namespace rocwheel::shake {

struct Input {
  const archive::Artifact& artifact;
  const scan::Graph& graph;
  const policy::Policy& policy;
};

struct Request {
  std::vector<Input> inputs = {};
  Strings kept_symbols = {};  ///< Globs.
  Strings questions = {};     ///< Libraries and symbols, for `Shaken::chains`.
  const archive::Cache* cache = nullptr;
  unsigned jobs = 1;
};

/// What becomes of one vendored binary.
struct Cut {
  elf::Erasure erasure = {};
  std::set<std::uint64_t> dead_bundles = {};  ///< Their offsets in the device code.
  std::set<std::string> dead_data = {};       ///< The paths of its data files that go.
  std::set<std::uint64_t> dead_records = {};  ///< The addresses of the records of the units that go.
  bool loses_libraries = false;
  std::optional<std::string> stays_whole = {}, keeps_exports = {};  ///< Why, if so.
  Strings rules_off = {};  ///< The rules for this library that were confirmed only on other releases.
  /// The C names that it exported and that are gone. None if only comgr uses it.
  Strings lost_names = {};
  std::uint64_t undecoded_functions = 0;

  /// Whether it can no longer stand for the original.
  [[nodiscard]] bool changes_it() const {
    return !erasure.is_empty() || !dead_bundles.empty() || !dead_data.empty() || loses_libraries;
  }
};

using Cuts = std::map<const scan::Binary*, std::shared_ptr<const Cut>>;

struct Shaken {
  std::vector<scan::Graph> graphs;  ///< One for each input, in which what is dead is no longer shipped.
  Cuts cuts = {};                   ///< For each binary that was vendored before.
  std::map<std::string, Strings> chains = {};  ///< For each question that names something live.
  Strings unmatched = {};                      ///< The globs that keep no symbol.
};

/// Whether its files are of the one kind that can be shaken: ELF, for x86-64.
bool can_shake(const scan::Graph& graph);

Shaken shake(const Request& request);

}  // namespace rocwheel::shake
