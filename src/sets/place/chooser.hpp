#pragma once

// The module of a main wheel that finds the set's other wheels at import, and chooses a device wheel.

#include "sets/place/own_parts.hpp"

namespace rocwheel::sets {

/// Names the device wheel to use, or a GPU that it serves.
inline constexpr std::string_view kDeviceVariable = "ROCWHEEL_DEVICE";

/// The processors of a device wheel's entries that the vendored libraries in `graph` have code for.
Strings list_processors(const Device& device, const scan::Graph& graph);

/// The devices of a set, as the manifest of its main wheel or base lists them.
std::vector<scan::Manifest::Set::Device> record_devices(const Layout& layout, const scan::Graph& graph);

struct Chooser {
  const archive::Artifact& artifact;
  const scan::Graph& graph;
  const plan::Plan& plan;  ///< With the files of the first install.
  const Layout& layout;
  const std::vector<OwnPart>& own_parts;
};

/// The modules that it adds to the loader's support package.
repair::Modules make_chooser(const Chooser& chooser);

}  // namespace rocwheel::sets
