#pragma once

// The wheels that hold a set's vendored files, and the folder that each one installs.

#include <set>

#include "formats/archive/wheel.hpp"
#include "formats/gpu/target.hpp"

namespace rocwheel::sets {

/// The GPUs of one device wheel.
struct Device {
  std::string label;  ///< As it ends the wheel's name and the extra's.
  gpu::Choices gpus;
};

/// One for each entry of the list. Entries that differ only in their features share one.
std::vector<Device> list_devices(const gpu::GpuList& list);

/// The extra that installs a device wheel.
std::string extra_of(const std::string& label);

/// The files of each part.
using Division = std::vector<std::set<std::string>>;

/// The folder of the runtime wheel or of a device wheel. Its parts install into it too.
struct WheelFolder {
  std::string project;
  /// From site-packages. pip deletes what an old wheel listed, whoever has installed it since, so no path may
  /// ever pass to another wheel. Once placed, the name has a digest of the files and of their division.
  std::string name;
  Device device = {};  ///< Without a label for the runtime wheel.
  // The place stage gives the rest, with paths from the folder.
  std::string version = {};
  Division parts = {};       ///< None if it has no files, and so no wheel.
  Strings programs = {};     ///< With the libraries that have programs or plug-ins beside them.
  Strings data_owners = {};  ///< The libraries that have data.

  [[nodiscard]] bool is_runtime() const { return device.label.empty(); }
  /// One step down, because libraries look for data in "../share" and the like.
  [[nodiscard]] std::string libs_folder() const { return name + "/lib"; }
  [[nodiscard]] bool holds(const std::string& path) const;
  /// The requirement that only this part meets. The first part requires the others.
  [[nodiscard]] std::string pin(std::size_t part = 0) const;
  [[nodiscard]] archive::WheelName wheel_name(std::size_t part, const Strings& platforms) const;
  [[nodiscard]] std::string marker(std::size_t part) const;
};

struct Layout {
  WheelFolder runtime = {};
  std::vector<WheelFolder> devices = {};

  /// The runtime wheel's, and then the device wheels'.
  [[nodiscard]] std::vector<const WheelFolder*> folders() const;
  [[nodiscard]] bool is_for_device(const std::string& path) const;
  /// Whether a path is in another wheel than the main one.
  [[nodiscard]] bool holds(const std::string& path) const;
  /// How many different installs its users can have: one for each device wheel, or else just one.
  [[nodiscard]] std::size_t count_installs() const { return std::max<std::size_t>(devices.size(), 1); }
};

/// `suffix` ends each folder's name.
Layout make_layout(const std::string& runtime_name, const std::vector<Device>& devices,
                   const std::string& suffix);

/// `release` and a number that stands for `digest`, such as 7.2.4.508121373446.
std::string make_version(io::Version release, std::string_view digest);

/// The most that a version's number adds to a folder's name.
inline constexpr std::size_t kLongestNumber = 14;

/// The name of a folder that holds this version. `name` is as `make_layout` gave it.
std::string name_by_version(const WheelFolder& folder, const std::string& version);

/// The end of the path of an empty file, by which the main wheel tells that this wheel is installed, and
/// where. It is not in the dist-info folder, since tools that freeze a program leave that out.
std::string marker_name(const archive::WheelName& wheel);

bool is_project_name(std::string_view name);
/// The first part, with index 0, has the project's own name.
std::string name_of_part(const std::string& project, std::size_t index);

}  // namespace rocwheel::sets
