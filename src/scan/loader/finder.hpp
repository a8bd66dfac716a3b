#pragma once

// Answers one request for one library. There are two ways to do so. The user's loader has only its own rules.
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
  Finder(const Finder&) = delete;
  Finder& operator=(const Finder&) = delete;
  virtual ~Finder() = default;

  /// Looks for `edge.need.name`, and notes in the edge how it was found or where it was not.
  std::optional<Found> find(const Loaded& requester, Edge& edge) const;
  /// The names that match a glob in the first place that has any.
  [[nodiscard]] Strings match(const Loaded& requester, const std::string& pattern,
                              const policy::Decision& decision) const;

  /// Whether the artifact has a library of this name or SONAME.
  [[nodiscard]] bool holds(const std::string& name) const {
    return own_.contains(context_.loader.fold(name));
  }

  /// Whether opening `name`, which has no version, may reach a file that has one.
  [[nodiscard]] virtual bool completes_name(const std::string& name) const = 0;
  /// Two roots can resolve one need differently. Whether the later result is the one to keep.
  [[nodiscard]] virtual bool supersedes(const Edge& later, const Edge& earlier) const = 0;
  /// The patterns of the libraries to look for although nothing needs them.
  [[nodiscard]] virtual Strings additions() const = 0;

 protected:
  [[nodiscard]] virtual std::vector<Place> places(const Loaded& requester, const std::string& name,
                                                  const policy::Decision& decision) const = 0;
  /// Whether a copy in the artifact counts though no search path leads to it.
  [[nodiscard]] virtual bool takes_unreachable_copies() const = 0;

  [[nodiscard]] const ScanContext& context() const { return context_; }

 private:
  struct Attempt {
    std::optional<Found> found = {};
    std::string remark = {};   ///< Why a file that is there was not taken.
    bool ends_search = false;  ///< The loader would fail on that file, and not pass over it.
  };

  [[nodiscard]] Attempt try_place(const Place& place, const std::string& name) const;
  [[nodiscard]] std::optional<Found> find_own(const Loaded& requester, const std::string& name) const;
  void note_shadowed(const std::vector<Place>& order, const Found& found, Edge& edge) const;

  const ScanContext& context_;
  std::multimap<std::string, const OwnBinary*> own_;  ///< By file name, and by SONAME.
};

/// For a finished artifact: what the policy vendors must be reachable inside it.
std::unique_ptr<Finder> make_user_finder(const ScanContext& context);
std::unique_ptr<Finder> make_bundler_finder(const ScanContext& context);

}  // namespace rocwheel::scan
