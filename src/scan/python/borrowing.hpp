#pragma once

// Libraries that other installed distributions hold: which are borrowed, and who has the rest.

#include "policy/borrowing.hpp"
#include "scan/graph.hpp"
#include "scan/python/distributions.hpp"

namespace rocwheel::scan {

/// The distributions in one interpreter's environment. It is asked at most once, and only if it matters.
class InstalledProviders {
 public:
  /// Gives the selected graph under a policy.
  using Scan = std::function<Graph(const policy::Policy&)>;
  enum class Scope : std::uint8_t { named, required, named_and_required };

  /// `named` is what --from gave. `python` is "" for the usual interpreter.
  InstalledProviders(Strings named, std::string python, const archive::Artifact& artifact)
      : named_(std::move(named)), python_(std::move(python)), wheel_(artifact.wheel) {}

  /// Amends `policy` to borrow what it can, and returns the graph under it.
  Graph scan_borrowing(policy::Policy& policy, const Scan& scan, Scope scope);

  /// Notes in each provider whose unstable symbols the artifact uses, which series it was built on.
  void note_series(policy::Policy& policy, const Graph& graph);

  /// For each library that is missing or to be vendored, the installed distribution that has it, if one does.
  /// ROCm is left out, since AMD's packages are as good a place to vendor it from as any.
  std::map<std::string, std::string> find_owners(const Graph& graph, const std::string& own_name);

  /// What --from would borrow from those owners, where the wheel does not require them.
  std::vector<policy::Borrowing> list_undeclared(const policy::Policy& policy, const Graph& graph,
                                                 const std::string& own_name);

  /// The policy with the folders of each distribution that it borrows from and that rocwheel shook. Nothing
  /// if no such one is installed.
  std::optional<policy::Policy> locate_shaken(const policy::Policy& policy);

 private:
  const std::map<std::string, std::string>& installed();
  std::vector<policy::Borrowing> list_borrowings(const policy::Policy& policy, const Graph& graph,
                                                 Scope scope);

  Strings named_;
  std::string python_;
  std::optional<archive::Wheel> wheel_;
  std::optional<std::map<std::string, std::string>> installed_;
};

}  // namespace rocwheel::scan
