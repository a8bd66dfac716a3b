#pragma once

// A companion is a wheel that a split adds beside the main one: the runtime wheel, a device wheel, or a part.

#include "rocwheel/archive/writer.hpp"
#include "rocwheel/bundle/manifest.hpp"
#include "rocwheel/plan/plan.hpp"

namespace rocwheel::split {

struct Companion {
  std::string project;
  archive::WheelName name;
  std::string summary;
  Strings requirements = {};
  std::vector<archive::Member> files = {};
  std::vector<archive::Member> licences = {};  ///< With paths below dist-info/licenses.
  bundle::Manifest manifest = {};
  plan::Plan plan = {};  ///< Of the vendored files in it.
  bool is_part = false;  ///< The second or a later one, which the first requires.

  [[nodiscard]] archive::Wheel wheel() const;
  /// The requirement that only this wheel meets.
  [[nodiscard]] std::string pin() const { return project + "==" + name.version; }
};

/// `make_sbom` gives its bill of materials.
archive::Contents list_contents(const Companion& companion,
                                std::function<std::string(const archive::Ledger&)> make_sbom);

}  // namespace rocwheel::split
