#pragma once

// Makes the runtime wheel or a device wheel, with its parts.
//
// Nothing of the main wheels goes into them, not even a version or a time. So runs on one ROCm give the same
// bytes.

#include "sets/place/set_wheel.hpp"

namespace rocwheel::sets {

/// All of one folder's files, packed, before they are divided.
struct WheelFiles {
  std::shared_ptr<const SharedFiles> shared;
  scan::Manifest manifest;
  std::vector<archive::Member> files = {};
  std::map<std::string, archive::Member> licences = {};  ///< By the name that the manifest has for it.
  archive::Ledger ledger = {};
};

WheelFiles gather_files(const PreparedSet& set, const WheelFolder& folder, SharedFiles shared);

/// Each file, with the library that it is or that it belongs to, and with room for the folder's final name.
std::vector<Item> list_items(const WheelFiles& files);

/// One for each part of `folder`. The first requires the others and, if it is a device wheel, the runtime
/// wheel.
std::vector<SetWheel> make_folder_wheels(const PreparedSet& set, const Layout& layout,
                                         const WheelFolder& folder, const WheelFiles& files);

}  // namespace rocwheel::sets
