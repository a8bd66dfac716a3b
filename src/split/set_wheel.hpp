#pragma once

// A wheel that a split adds beside the main one: the runtime wheel, a device wheel, or a part.

#include "shared_files.hpp"

namespace rocwheel::split {

struct SetWheel {
  enum class Kind : std::uint8_t { runtime, device, part };

  std::string project;
  archive::WheelName name;
  std::string summary;
  Kind kind = Kind::part;
  Strings requirements = {};
  std::vector<archive::Member> files = {};
  std::vector<archive::Member> licences = {};  ///< With paths below dist-info/licenses.
  bundle::Manifest manifest = {};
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

}  // namespace rocwheel::split
