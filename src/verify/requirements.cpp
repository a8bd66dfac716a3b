// A scratch environment that has what the wheel requires, and nothing else.

#include "io/files.hpp"
#include "io/log.hpp"
#include "io/system.hpp"
#include "policy/requirement.hpp"
#include "verify/machine.hpp"

namespace rocwheel::verify {
namespace {

constexpr double kInstallSeconds = 3600;  // PyTorch is several gigabytes.

/// How plainly the user has told an installer where packages come from.
enum class Setup : std::uint8_t { none, in_file, in_environment, offline };

struct Installer {
  std::string name;
  Strings command;  ///< Less the requirements.
  Setup setup;
};

/// The Requires-Dist lines of all parts, but for those that name a part. The installer weighs their markers.
Strings list_requirement_lines(const InstalledArtifact& installed) {
  Strings parts, lines;
  for (const archive::Artifact& part : installed.parts) {
    if (!part.wheel) continue;
    parts.push_back(io::project_name(part.wheel->name.distribution));
    for (const std::string& line : part.read_header("METADATA", "Requires-Dist"))
      add_once(lines, io::trim(line));
  }
  std::erase_if(lines, [&](const std::string& line) {
    const std::optional<policy::Requirement> requirement = policy::parse_requirement(line);
    // An installer would take anything else for an option or a path.
    if (!requirement || !io::is_alphanumeric(line[0])) {
      fail("{}: \"{}\" in its METADATA is not a requirement. Correct it", installed.artifact.path,
           io::printable(line));
    }
    return has(parts, requirement->name);
  });
  return lines;
}

Setup find_setup(const Strings& offline, const Strings& sources, bool has_file) {
  Setup setup = has_file ? Setup::in_file : Setup::none;
  for (const auto& [name, value] : io::current_environment()) {
    if (has(Strings{"", "0", "false"}, io::lower(value))) continue;
    if (has(offline, name)) return Setup::offline;
    if (io::matches_any(sources, name)) setup = Setup::in_environment;
  }
  return setup;
}

bool has_uv_file() {
  const std::string folder = io::environment("XDG_CONFIG_HOME");
  const Strings files = {"uv.toml",
                         (folder.empty() ? io::environment("HOME") + "/.config" : folder) + "/uv/uv.toml",
                         "/etc/uv/uv.toml", io::environment("APPDATA") + "/uv/uv.toml"};
  return std::ranges::any_of(files, io::is_file) ||
         io::contains(io::read_if_present("pyproject.toml"), "[tool.uv");
}

/// Neither reads the other's settings, so the wrong one could take a private name from a public index. For
/// the same reason the other is not tried if this one fails.
std::optional<Installer> choose_installer(const std::string& python, const std::string& target,
                                          const std::string& site) {
  std::vector<Installer> installers;
  if (const std::string uv = io::find_program("uv"); !uv.empty()) {
    installers.push_back({"uv",
                          {uv, "pip", "install", "--python", target},
                          find_setup({"UV_OFFLINE", "UV_NO_INDEX"},
                                     {"UV_*INDEX*", "UV_FIND_LINKS", "UV_CONFIG_FILE"}, has_uv_file())});
  }
  if (const io::Outcome settings = io::run({{python, "-m", "pip", "config", "list"}}); settings.ok()) {
    const bool has_file =
        io::contains(settings.output, "index") || io::contains(settings.output, "find-links");
    installers.push_back({"pip",
                          {python, "-m", "pip", "install", "--no-compile", "--no-user", "--target", site},
                          find_setup({"PIP_NO_INDEX"}, {"PIP_*INDEX*", "PIP_FIND_LINKS"}, has_file)});
  }
  if (installers.empty()) return std::nullopt;
  return std::ranges::max(installers, {}, &Installer::setup);
}

}  // namespace

std::string install_requirements(const InstalledArtifact& installed, const std::string& python,
                                 const std::string& folder) {
  const auto give_up = [&](const std::string& cause) {
    return Error(Failure::unavailable,
                 fmt::format("{}: --install-requirements: {}", installed.artifact.path, cause));
  };
  const Strings lines = list_requirement_lines(installed);
  const io::Outcome made = io::run({{python, "-m", "venv", "--without-pip", folder}});
  const Strings sites =
      io::expand_glob(folder, io::host_is_windows() ? "Lib/site-packages" : "lib/*/site-packages");
  if (!made.ok() || sites.empty())
    throw give_up(fmt::format("{} cannot make an environment. Name another with --python{}", python,
                              quote_output(made.output)));
  std::string target = folder + (io::host_is_windows() ? "/Scripts/python.exe" : "/bin/python");
  if (lines.empty()) return target;
  std::optional<Installer> installer = choose_installer(python, target, sites[0]);
  if (!installer) throw give_up(fmt::format("uv is not on PATH, and {} has no pip. Install either", python));
  io::log_detail(fmt::format("installing {} with {}", io::printable(io::abridge(lines, 5)), installer->name));
  append(installer->command, lines);
  const io::Outcome outcome = io::run({.arguments = installer->command, .timeout_seconds = kInstallSeconds});
  if (outcome.ok()) return target;
  throw give_up(fmt::format("they cannot be installed: {0} {1}. Check the index that {0} is set to use{2}",
                            installer->name, outcome.describe(), quote_output(outcome.output)));
}

}  // namespace rocwheel::verify
