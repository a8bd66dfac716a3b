#include "sets/layout.hpp"

#include "io/error.hpp"
#include "io/hash.hpp"
#include "io/path.hpp"

namespace rocwheel::sets {
namespace {

std::string label_of(const gpu::Choices& gpus) {
  Strings names;
  for (const gpu::Choice& choice : gpus) add_once(names, choice.name.substr(0, choice.name.find(':')));
  return io::project_name(io::join(names, "-"));
}

}  // namespace

std::vector<Device> list_devices(const gpu::GpuList& list) {
  std::vector<Device> devices;
  for (const gpu::Choices& gpus : list.entries) {
    const std::string label = label_of(gpus);
    if (Device* known = find_by(devices, label, &Device::label)) {
      append(known->gpus, gpus);
    } else {
      devices.push_back({label, gpus});
    }
  }
  return devices;
}

std::string extra_of(const std::string& label) { return "device-" + label; }

bool WheelFolder::holds(const std::string& path) const { return !name.empty() && io::is_within(name, path); }

std::string WheelFolder::pin(std::size_t part) const { return name_of_part(project, part) + "==" + version; }

archive::WheelName WheelFolder::wheel_name(std::size_t part, const Strings& platforms) const {
  return {.distribution = archive::normalise_name(name_of_part(project, part)),
          .version = version,
          .pythons = {"py3"},
          .abis = {"none"},
          .platforms = platforms};
}

std::string WheelFolder::marker(std::size_t part) const {
  return io::join_path(name, marker_name(wheel_name(part, {})));
}

std::vector<const WheelFolder*> Layout::folders() const {
  std::vector<const WheelFolder*> all = {&runtime};
  for (const WheelFolder& device : devices) all.push_back(&device);
  return all;
}

bool Layout::is_for_device(const std::string& path) const {
  return std::ranges::any_of(devices, [&](const WheelFolder& device) { return device.holds(path); });
}

bool Layout::holds(const std::string& path) const { return runtime.holds(path) || is_for_device(path); }

Layout make_layout(const std::string& runtime_name, const std::vector<Device>& devices,
                   const std::string& suffix) {
  const auto make_folder = [&](const std::string& name, const Device& device) {
    return WheelFolder{io::project_name(name), io::normal_path(archive::normalise_name(name) + suffix),
                       device};
  };
  if (has(io::split(suffix, "/"), ".."))
    refuse("-L {}: each wheel of a set needs a folder of its own. Choose a suffix without \"..\"", suffix);
  Layout layout{.runtime = make_folder(runtime_name, {})};
  for (const Device& device : devices)
    layout.devices.push_back(make_folder(runtime_name + "-" + device.label, device));
  return layout;
}

std::string make_version(io::Version release, std::string_view digest) {
  constexpr std::size_t kHexDigits = 10;
  release.resize(3);
  return fmt::format("{}.{}", io::format_version(release),
                     io::parse_number(io::hex(digest).substr(0, kHexDigits), 16).value_or(0));
}

std::string name_by_version(const WheelFolder& folder, const std::string& version) {
  return std::string(folder.name).insert(folder.project.size(), "-" + version.substr(version.rfind('.') + 1));
}

std::string marker_name(const archive::WheelName& wheel) {
  return fmt::format("installed/{}-{}", wheel.distribution, wheel.version);
}

bool is_project_name(std::string_view name) {
  const auto is_allowed = [](char c) { return io::is_alphanumeric(c) || c == '-' || c == '_' || c == '.'; };
  return !name.empty() && io::is_alphanumeric(name.front()) && io::is_alphanumeric(name.back()) &&
         std::ranges::all_of(name, is_allowed);
}

std::string name_of_part(const std::string& project, std::size_t index) {
  return index == 0 ? project : fmt::format("{}-part{}", project, index + 1);
}

}  // namespace rocwheel::sets
