#pragma once

// The files of one wheel folder, pooled from all the inputs that share it, each file once.

#include "sets/place/set.hpp"

namespace rocwheel::sets {

/// It refers to the inputs' graphs.
struct SharedFiles {
  scan::Graph graph = {};
  plan::Plan plan = {};  ///< Its binaries, forwarders and data alone, each in the order of their paths.
  scan::Provenances provenances = {};
  plan::Prepared files = {};
};

/// `placements` has, for each input, where the files of install number `device` go. Refuses inputs that need
/// different files at one path.
SharedFiles pool_files(const PreparedSet& set, const WheelFolder& folder, std::size_t device,
                       const std::vector<plan::Placement>& placements);

// A wheel that a split adds beside the main one: the runtime wheel, a device wheel, or a part.

struct SetWheel {
  std::string project;
  archive::WheelName name;
  std::string summary;
  api::Role role = api::Role::part;
  Strings requirements = {};
  std::vector<archive::Member> files = {};
  std::vector<archive::Member> licences = {};  ///< With paths below dist-info/licenses.
  scan::Manifest manifest = {};
  plan::Plan plan = {};  ///< Of the vendored files in it, which are among `shared`.
  std::shared_ptr<const SharedFiles> shared = std::make_shared<const SharedFiles>();
  archive::Ledger ledger = {};  ///< Of those files.

  [[nodiscard]] archive::Wheel identity() const;
  [[nodiscard]] plan::Plan whole_plan() const;  ///< With its identity and requirements.
  [[nodiscard]] std::string make_sbom(const archive::Ledger& written) const;
  /// Of all that goes into it.
  [[nodiscard]] std::string digest() const;
};

archive::Contents list_contents(const SetWheel& wheel);

}  // namespace rocwheel::sets
