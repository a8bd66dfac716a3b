#pragma once

// What a repair is going to do, and what it did.

#include <optional>
#include <string>
#include <vector>

#include "rocwheel/archive/writer.hpp"
#include "rocwheel/audit/findings.hpp"
#include "rocwheel/audit/report.hpp"
#include "rocwheel/plan/plan.hpp"
#include "rocwheel/scan/provenance.hpp"

namespace rocwheel::report {

struct Check {
  std::string name, status, detail;
  bool listed = true;  ///< False for one that a summary leaves out, since nobody asked for it.
  bool emulated = false;
};

struct Verdict {
  std::string artifact;
  std::vector<Check> checks;
  std::vector<audit::Download> downloads = {};
};

/// What an output is to the others.
enum class Role : std::uint8_t {
  whole,  ///< It is not split.
  main,
  runtime,
  device,
  part,      ///< What did not fit in one of those three.
  selector,  ///< The source package that chooses device wheels when it is installed.
};

struct Repair {
  struct Vendored {
    std::string name, path, origin, rule;
    std::uint64_t size = 0, original_size = 0;
    bool is_rocm = false, from_cache = false;
    policy::Cause cause = policy::Cause::no_rule;
  };

  std::string input, output, policy;
  std::string note;  ///< Why nothing was changed, if that is so.
  std::uint64_t size = 0, data_size = 0;
  std::size_t data_files = 0;
  io::Version release;
  Strings gpus, requirements;
  std::vector<Vendored> vendored;
  std::vector<plan::External> externals;
  Strings steps;  ///< The plan, a line for each thing, with the rule behind it.
  std::vector<Check> checks;

  struct Pruned {
    std::size_t binaries = 0;
    std::uint64_t before = 0, after = 0;
  };
  Pruned pruned = {};

  Role role = Role::whole;
  /// These two are for a main wheel. The projects are those of the set's other wheels.
  std::vector<audit::Download> downloads = {};
  Strings projects = {};
  /// `gpus`, with the settings or members named wherever the code does not serve them all.
  Strings served = {};
  std::string glibc = {};                   ///< The oldest that an application for Linux runs with.
  std::vector<audit::Saving> savings = {};  ///< With --shake, for a whole output or a main wheel.

  [[nodiscard]] bool is_companion() const { return role != Role::whole && role != Role::main; }
};

/// Fills in what the plan says, and what the ledger does if there is one.
void describe(const scan::Graph& graph, const plan::Plan& plan, const archive::Ledger& ledger,
              Repair& repair);

std::string plan_as_text(const Repair& repair);
/// The plan, if it fits a screen or `every_step` is set, and then a summary that ends with the size.
std::string dry_run_as_text(const Repair& repair, bool every_step);
std::string repair_as_text(const Repair& repair, bool colour);
std::string repairs_as_json(const std::vector<Repair>& repairs, bool dry_run);

std::string checks_as_text(const std::vector<Check>& checks, bool colour);
std::string downloads_as_text(const std::vector<audit::Download>& downloads);
std::string checks_as_json(const std::vector<Verdict>& verdicts, bool ok);

/// What a command prints under --json in place of its result.
std::string failure_as_json(const Error& error, const audit::Findings& findings,
                            const std::vector<Check>& checks);
std::string cache_as_json(const archive::Cache& cache);

/// A CycloneDX 1.6 bill of materials for the vendored files.
std::string make_sbom(const archive::Artifact& artifact, const scan::Graph& graph, const plan::Plan& plan,
                      const scan::Provenances& provenances, const archive::Ledger& ledger,
                      const std::string& tool_version);

}  // namespace rocwheel::report
