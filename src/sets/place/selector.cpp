#include <nlohmann/json.hpp>

#include "io/hash.hpp"
#include "sets/place/chooser.hpp"
#include "sets/place/main_wheel.hpp"

namespace rocwheel::sets {
namespace {

std::string top_folder_of(const Selector& selector) {
  return archive::normalise_name(selector.project) + "-" + selector.version;
}

repair::Modules list_selector_files(const PreparedInput& input, const Selector& selector,
                                    const nlohmann::json& devices) {
  const std::string distribution = io::project_name(input.artifact.name());
  const nlohmann::json settings = {{"distribution", distribution},
                                   {"project", selector.project},
                                   {"version", selector.version},
                                   {"devices", devices}};
  return {{"PKG-INFO",
           fmt::format("Metadata-Version: 2.2\nName: {}\nVersion: {}\nSummary: Chooses the device wheels of "
                       "{} for this machine\nDynamic: Requires-Dist\n",
                       selector.project, selector.version, distribution)},
          {"pyproject.toml",
           "[build-system]\nrequires = []\nbuild-backend = \"selector.backend\"\nbackend-path = [\".\"]\n"},
          {"selector/__init__.py", ""},
          {"selector/backend.py", repair::fill_settings("auto_backend.py", settings)},
          {"selector/choice.py", repair::read_template("choice.py")},
          {"selector/gpus.py", repair::make_gpus_module(input.graph, input.manifest.gpus)}};
}

}  // namespace

std::string Selector::file_name() const { return top_folder_of(*this) + ".tar.gz"; }

std::optional<Selector> make_selector(const PreparedInput& input, const Layout& layout) {
  nlohmann::json devices = nlohmann::json::array();
  for (const WheelFolder& folder : layout.devices) {
    if (folder.parts.empty() || !input.graph.vendors_anything()) continue;
    devices.push_back({{"label", folder.device.label},
                       {"pin", folder.pin()},
                       {"gpus", list_processors(folder.device, input.graph)}});
  }
  if (devices.empty()) return std::nullopt;
  Selector selector{.project = io::project_name(input.artifact.name()) + "-" + extra_of("auto")};
  io::Digest digest;
  for (const auto& [name, text] : list_selector_files(input, selector, devices)) digest.update(name + text);
  selector.version = make_version(input.graph.release, digest.finish());
  for (const auto& [name, text] : list_selector_files(input, selector, devices))
    selector.contents.members.push_back(
        {io::join_path(top_folder_of(selector), name), io::from_bytes(name, text)});
  return selector;
}

}  // namespace rocwheel::sets
