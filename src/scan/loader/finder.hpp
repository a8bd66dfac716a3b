#pragma once

// Answers one request for one library. A sealed scan plays the user's loader, which has only its own rules.
// A bundler adds a few, to learn what an artifact that is not yet repaired meant to load.

#include <memory>

#include "scan/inventory.hpp"
#include "scan/loader/loader.hpp"

namespace rocwheel::scan {

struct Found {
  Location path;  ///< As it was reached.
  Location real;
  std::shared_ptr<const Binary> binary;
};

/// What stays the same for the whole of one scan.
struct ScanContext {
  const archive::Artifact& artifact;
  Tree& tree;
  const Inventory& inventory;
  const Loader& loader;
  const Options& options;
  const policy::Policy& policy;
  const std::vector<Install>& installs;
  const std::vector<Place>& rocm_path;  ///< The folders of --rocm-path.
  io::Version release = {};  ///< Of the ROCm that the artifact needs, if an earlier walk has found it.
};

class Finder {
 public:
  explicit Finder(const ScanContext& context);

  /// Looks for `edge.need.name`, and notes in the edge how it was found or where it was not.
  std::optional<Found> find(const Loaded& requester, Edge& edge) const;
  /// The names that match a glob in the first place that has any.
  [[nodiscard]] Strings match(const Loaded& requester, const std::string& pattern,
                              const policy::Decision& decision) const;

  /// Whether the artifact has a library of this name or SONAME.
  [[nodiscard]] bool holds(const std::string& name) const {
    return own_.contains(context_.loader.fold(name));
  }

  /// Whether opening `name`, which has no version, may reach a file that has one. A bundler takes the name
  /// for a link that only a development package installs.
  [[nodiscard]] bool completes_name(const std::string& name) const {
    return !context_.options.sealed && name.ends_with(".so");
  }

 private:
  struct Attempt {
    std::optional<Found> found = {};
    std::string remark = {};   ///< Why a file that is there was not taken.
    bool ends_search = false;  ///< The loader would fail on that file, and not pass over it.
  };

  [[nodiscard]] std::vector<Place> places(const Loaded& requester, const std::string& name,
                                          const policy::Decision& decision) const;
  [[nodiscard]] Attempt try_place(const Place& place, const std::string& name) const;
  [[nodiscard]] std::optional<Found> find_own(const Loaded& requester, const std::string& name) const;
  void note_shadowed(const std::vector<Place>& order, const Found& found, Edge& edge) const;

  const ScanContext& context_;
  std::multimap<std::string, const OwnBinary*> own_;  ///< By file name, and by SONAME.
};

}  // namespace rocwheel::scan
