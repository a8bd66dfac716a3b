#pragma once

// The wheels that hold a set's vendored files, and the folder that each one installs.

#include "rocwheel/gpu/target.hpp"

namespace rocwheel::split {

/// The GPUs of one device wheel.
struct Device {
  std::string label;  ///< As it ends the wheel's name and the extra's.
  gpu::Choices gpus;
};

/// A `--gfx` list in which "gfx90a+gfx942" has become two entries.
std::string without_joins(std::string_view list);

/// One for each entry of a `--gfx` list. Entries that differ only in their features share one.
std::vector<Device> parse_devices(std::string_view list);

/// The extra that installs a device wheel.
std::string extra_of(const std::string& label);

/// The runtime wheel or a device wheel, before it is divided into parts.
struct Home {
  std::string project;
  std::string folder;  ///< From site-packages.
  Device device = {};  ///< Without a label for the runtime wheel.

  [[nodiscard]] bool is_runtime() const { return device.label.empty(); }
  /// One step down, because libraries look for data in "../share" and the like.
  [[nodiscard]] std::string libs_folder() const { return folder + "/lib"; }
  [[nodiscard]] bool holds(const std::string& path) const;
};

/// A repair is planned once, as if the first device wheel were the only one. The others differ from it only
/// in their folder and in the GPUs that their files are for.
struct Layout {
  Home runtime;
  std::vector<Home> devices;

  /// The runtime wheel's, and then the device wheels'.
  [[nodiscard]] std::vector<const Home*> homes() const;
  /// Whether a planned path belongs in a device wheel.
  [[nodiscard]] bool is_for_device(const std::string& path) const;
  /// Whether a planned path leaves the main wheel.
  [[nodiscard]] bool holds(const std::string& path) const;
};

/// `suffix` ends each folder's name.
Layout make_layout(const std::string& runtime_name, const std::vector<Device>& devices,
                   const std::string& suffix);

/// As an index spells it: lower case, with each run of "-_." as one "-".
std::string project_name(std::string_view name);
bool is_project_name(std::string_view name);
/// The first part, with index 0, has the project's own name.
std::string name_of_part(const std::string& project, std::size_t index);

}  // namespace rocwheel::split
