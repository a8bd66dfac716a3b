#pragma once

// The place stage: which wheel of a set each file goes in, and its path there.

#include "sets/place/application.hpp"
#include "sets/place/own_parts.hpp"

namespace rocwheel::sets {

struct SetPlacement {
  Layout layout;  ///< With each folder's final name, version and parts.
  /// By install, and then by input.
  std::vector<std::vector<plan::Placement>> installs = {};
  std::vector<std::vector<OwnPart>> own_parts = {};  ///< By input.
  std::vector<ApplicationPart> application =
      {};  ///< In place of the folders and the parts, if it has add-ons.
};

/// A wheel's size is known only once its files are edited and deflated, so a split does both here.
SetPlacement place(const PreparedSet& set);

}  // namespace rocwheel::sets
