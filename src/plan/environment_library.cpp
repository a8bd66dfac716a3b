// Where no Python loader runs first, the binaries link a tiny library that sets the variables.
#include "plan/environment/settings.hpp"
#include "plan/steps.hpp"
#include "rocwheel/io/embedded.hpp"
#include "rocwheel/io/error.hpp"
#include "rocwheel/io/hash.hpp"
#include "rocwheel/io/path.hpp"

namespace rocwheel::plan {

io::EmbeddedFiles embedded_files();

namespace {

/// With its placeholder; "" if it was not built for the artifact's platform.
std::string blank_library_for(const scan::Graph& graph) {
  for (const io::EmbeddedFile& file : embedded_files()) {
    const std::optional<scan::Binary> binary =
        scan::read_binary(io::from_bytes(std::string(file.name), std::string(file.content)));
    if (binary && binary->architecture == graph.architecture && binary->libc == graph.libc)
      return std::string(file.content);
  }
  return "";
}

environment::Mode mode_of(const Loader::Variable& variable) {
  if (!variable.appends) return environment::Mode::unless_set;
  return variable.is_path_list ? environment::Mode::path_list : environment::Mode::options;
}

std::string format_settings(const std::string& folder, const SetFolders& set,
                            const std::vector<Loader::Variable>& variables) {
  std::string settings = io::join_path(".", io::relative_path(folder, "")) + '\0';
  const std::string planned = io::parent_of(set.device);
  for (const Loader::Variable& variable : variables) {
    // A program takes the first device wheel that is installed, and so do its variables.
    const bool is_for_device = !set.device.empty() && io::is_within(planned, variable.marker);
    for (const std::string& device : is_for_device ? set.all_devices : Strings{""}) {
      const auto move = [&](const std::string& text) {
        return is_for_device ? io::replace_all(text, planned, io::parent_of(device)) : text;
      };
      settings += fmt::format("{0}{1}{4}./{2}{4}={3}{4}", static_cast<char>(mode_of(variable)), variable.name,
                              move(variable.marker), move(variable.value), '\0');
    }
  }
  return settings + '\0';
}

}  // namespace

std::optional<GeneratedFile> make_environment_library(const Planning& inputs, const Placement& placement,
                                                      const std::vector<Loader::Variable>& variables) {
  std::string library = variables.empty() ? "" : blank_library_for(inputs.graph);
  if (library.empty()) return std::nullopt;
  // A runtime wheel may serve other projects too.
  const std::string folder =
      placement.set.runtime.empty() ? placement.libs_folder : inputs.artifact.name() + ".scripts";
  const std::string settings = format_settings(folder, placement.set, variables);
  if (settings.size() > environment::kSettingsSize)
    refuse("{}: its variables take more than {}. Shorten [environment] in the policy", inputs.artifact.path,
           io::format_size(environment::kSettingsSize));
  library.replace(library.find(ROCWHEEL_SETTINGS_PLACEHOLDER), settings.size(), settings);
  // Two bundles in one process must not take each other's.
  const std::string digest = io::hex(io::sha256(folder + library)).substr(0, 8);
  return GeneratedFile{io::join_path(folder, fmt::format("librocwheel_environment-{}.so", digest)), library};
}

}  // namespace rocwheel::plan
