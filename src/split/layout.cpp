#include "layout.hpp"

#include "rocwheel/archive/wheel.hpp"
#include "rocwheel/io/error.hpp"
#include "rocwheel/io/path.hpp"

namespace rocwheel::split {
namespace {

std::string label_of(const gpu::Choices& gpus) {
  Strings names;
  for (const gpu::Choice& choice : gpus) add_once(names, choice.name.substr(0, choice.name.find(':')));
  return project_name(io::join(names, "-"));
}

}  // namespace

std::string without_joins(std::string_view list) {
  std::string text(list);
  for (std::size_t at = text.find('+'); at != std::string::npos; at = text.find('+', at + 1)) {
    // In "gfx90a:xnack++gfx942" the first sign is a feature's.
    const std::size_t start = text.substr(0, at).find_last_of(":+-;, ");
    const bool ends_feature = start != std::string::npos && text[start] == ':';
    if (!ends_feature) text[at] = ';';
  }
  return text;
}

std::vector<Device> parse_devices(std::string_view list) {
  std::vector<Device> devices;
  for (const std::string& entry : io::words(list, ";, \t\r\n")) {
    const gpu::Choices gpus = gpu::parse_choices(without_joins(entry));
    if (gpus.empty()) continue;
    const std::string label = label_of(gpus);
    const auto known = std::ranges::find(devices, label, &Device::label);
    if (known == devices.end()) {
      devices.push_back({label, gpus});
    } else {
      append(known->gpus, gpus);
    }
  }
  return devices;
}

std::string extra_of(const std::string& label) { return "device-" + label; }

bool Home::holds(const std::string& path) const { return io::is_within(folder, path); }

std::vector<const Home*> Layout::homes() const {
  std::vector<const Home*> all = {&runtime};
  for (const Home& device : devices) all.push_back(&device);
  return all;
}

bool Layout::is_for_device(const std::string& path) const {
  return !devices.empty() && devices[0].holds(path);
}

bool Layout::holds(const std::string& path) const { return runtime.holds(path) || is_for_device(path); }

Layout make_layout(const std::string& runtime_name, const std::vector<Device>& devices,
                   const std::string& suffix) {
  const auto make_home = [&](const std::string& name, const Device& device) {
    return Home{project_name(name), io::normal_path(archive::normalise_name(name) + suffix), device};
  };
  Layout layout{.runtime = make_home(runtime_name, {})};
  for (const Device& device : devices)
    layout.devices.push_back(make_home(runtime_name + "-" + device.label, device));
  return layout;
}

std::string project_name(std::string_view name) {
  return io::replace_all(archive::normalise_name(name), "_", "-");
}

bool is_project_name(std::string_view name) {
  const auto is_allowed = [](char c) { return io::is_alphanumeric(c) || c == '-' || c == '_' || c == '.'; };
  return !name.empty() && io::is_alphanumeric(name.front()) && io::is_alphanumeric(name.back()) &&
         std::ranges::all_of(name, is_allowed);
}

std::string name_of_part(const std::string& project, std::size_t index) {
  return index == 0 ? project : fmt::format("{}-part{}", project, index + 1);
}

}  // namespace rocwheel::split
