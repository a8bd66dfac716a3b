#pragma once

// Answers one request for one library: by the loader's rules, and then by the few that a bundler adds.

#include "inventory.hpp"
#include "loader.hpp"

namespace rocwheel::scan {

struct Found {
  Location path;  ///< As it was reached.
  Location real;
  std::shared_ptr<const Binary> binary;
};

class Finder {
 public:
  Finder(Tree& tree, const Inventory& inventory, const Loader& loader, const Options& options,
         const policy::Policy& policy, std::vector<Place> rocm_path);

  /// Looks for `edge.need.name`, and notes in the edge how it was found or where it was not.
  std::optional<Found> find(const Loaded& requester, Edge& edge);
  /// The names that match a glob in the first place that has any.
  Strings match(const Loaded& requester, const std::string& pattern, const policy::Decision& decision);

 private:
  [[nodiscard]] std::vector<Place> places(const Loaded& requester, const std::string& name,
                                          const policy::Decision& decision) const;
  /// Sets `stop` if there is a file that the loader would fail on rather than pass over.
  std::optional<Found> try_place(const Place& place, const std::string& name, Edge& edge, bool& stop);
  [[nodiscard]] std::optional<Found> find_own(const Loaded& requester, const std::string& name) const;
  void note_shadowed(const std::vector<Place>& order, const Found& found, Edge& edge);

  Tree& tree_;
  const Inventory& inventory_;
  const Loader& loader_;
  const Options& options_;
  const policy::Policy& policy_;
  std::vector<Place> rocm_path_, stash_;
  std::multimap<std::string, const OwnBinary*> own_;  ///< By file name, and by SONAME.
};

}  // namespace rocwheel::scan
