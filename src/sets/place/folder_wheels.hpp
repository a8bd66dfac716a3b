#pragma once

// Places and makes the runtime wheel and the device wheels, with their parts.
//
// Nothing of the main wheels goes into them, not even a version or a time. So runs on one ROCm give the same
// bytes.

#include "sets/place/set_wheel.hpp"

namespace rocwheel::sets {

/// The set's layout, with each folder's final name, version and parts. A wheel's size is known only once its
/// files are edited and deflated, so this does both. The files are added to `items`.
Layout place_folders(const PreparedSet& set, std::vector<Item>& items);

/// For each input, where its files go for the user of device wheel number `device`.
std::vector<plan::Placement> place_install(const PreparedSet& set, const Layout& layout, std::size_t device);

/// The runtime wheel and then the device wheels, each with its parts.
std::vector<SetWheel> make_shared_wheels(const PreparedSet& set, const Layout& layout);

}  // namespace rocwheel::sets
