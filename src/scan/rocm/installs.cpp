#include "scan/rocm/installs.hpp"

#include "io/files.hpp"
#include "io/path.hpp"
#include "policy/releases.hpp"
#include "scan/packages.hpp"

namespace rocwheel::scan {
namespace {

using policy::releases;

/// Reads PREFIX_MAJOR, _MINOR and _PATCH from a header or a "KEY=value" file.
io::Version read_defines(const Host& host, const std::string& path, const std::string& prefix,
                         std::size_t fields) {
  const Strings tokens = io::words(host.read_if_present(path), " \t\r\n=");
  io::Version version;
  for (const std::string_view part : {"_MAJOR", "_MINOR", "_PATCH"}) {
    const auto key = std::ranges::find(tokens, prefix + std::string(part));
    if (tokens.end() - key < 2 || version.size() == fields) break;
    append(version, io::parse_version(*std::next(key)));
  }
  return version;
}

/// From a file or folder called "<package>-<version>...".
io::Version version_in_name(const Host& host, const std::string& folder, const Strings& packages) {
  for (const std::string& package : packages) {
    for (const std::string& path : host.expand_glob(folder, package + "-[0-9]*")) {
      return io::parse_version(io::file_name(path).substr(package.size() + 1));
    }
  }
  return {};
}

bool has_hip_major(const io::Version& release, unsigned hip_major) {
  return release.size() >= 2 && (hip_major == 0 || releases().hip_major_of(release) == hip_major);
}

io::Version version_of_runtime_file(const Host& host, const Install& install, unsigned hip_major) {
  for (const std::string& folder : install.library_folders) {
    for (const std::string& path : host.expand_glob(folder, releases().runtime_file)) {
      io::Version release = releases().release_in_runtime_name(io::file_name(path));
      if (has_hip_major(release, hip_major)) return release;
    }
  }
  return {};
}

/// The newest, since an older runtime stays installed only for the programs that still link it.
io::Version version_of_runtime_package(const Host& host, unsigned hip_major) {
  io::Version newest;
  for (const std::string& version : list_installed_versions(host, releases().runtime_packages)) {
    const io::Version release = io::parse_version(version);
    if (has_hip_major(release, hip_major) && newest < release) newest = release;
  }
  return newest;
}

/// The layout whose marks `root` bears; "" for none.
std::string layout_of(const Host& host, const std::string& root) {
  const std::string name = io::file_name(root);
  if (io::matches_any(releases().pip_folders, name)) return "pip";
  if (host.is_folder(root + "/conda-meta")) return "conda";
  if (root == "/usr" || root == "/usr/local") return "system";
  if (io::matches_glob("core-[0-9]*", name)) return "core";
  for (const char* mark :
       {".info/version", "include/rocm-core/rocm_version.h", "include/rocm_version.h", "bin/.hipVersion"}) {
    if (host.is_file(io::join_path(root, mark))) return "classic";
  }
  return io::matches_glob("rocm-[0-9]*", name) ? "classic" : "";
}

Install describe_install(const Host& host, const std::string& root, const std::string& layout) {
  Install install{root, layout, {}, {}};
  Strings trees = {root};
  if (layout == "pip") {  // The packages lie side by side, and make one install.
    install.root = io::parent_of(root);
    trees.clear();
    for (const std::string& pattern : releases().pip_folders)
      append(trees, host.expand_glob(install.root, pattern));
  }
  for (const std::string& tree : trees) {
    for (const std::string& pattern : releases().library_folders) {
      append(install.library_folders, host.expand_glob(tree, pattern));
    }
  }
  install.release = read_release(host, install, 0);
  return install;
}

/// The install at `root` or one step inside it, as in /opt/rocm/core-7.13 and site-packages.
std::optional<Install> find_install(const Host& host, const std::string& root) {
  Strings inside = host.expand_glob(root, "core-[0-9]*");
  std::ranges::sort(inside, std::greater{},
                    [](const std::string& path) { return io::parse_version(io::file_name(path).substr(5)); });
  if (host.is_folder(root + "/core")) inside.insert(inside.begin(), root + "/core");
  append(inside, host.expand_glob(root, releases().pip_folders[0]));
  inside.push_back(root);
  for (const std::string& candidate : inside) {
    const std::string real = host.real_path(candidate);
    if (const std::string layout = layout_of(host, real); !layout.empty())
      return describe_install(host, real, layout);
  }
  return std::nullopt;
}

}  // namespace

io::Version read_release(const Host& host, const Install& install, unsigned hip_major) {
  const std::string& root = install.root;
  if (install.layout == "pip") return version_in_name(host, root, {releases().pip_package});
  const std::string name = io::file_name(root);
  const std::vector<std::function<io::Version()>> sources = {
      [&] {
        return io::parse_version(io::trim(io::without_bom(host.read_if_present(root + "/.info/version"))));
      },
      [&] { return read_defines(host, root + "/include/rocm-core/rocm_version.h", "ROCM_VERSION", 3); },
      [&] { return read_defines(host, root + "/include/rocm_version.h", "ROCM_VERSION", 3); },
      [&] { return version_in_name(host, root + "/conda-meta", releases().runtime_packages); },
      [&] { return root == "/usr" ? version_of_runtime_package(host, hip_major) : io::Version{}; },
      [&] {
        return io::matches_any({"core-*", "rocm-*"}, name) ? io::parse_version(name.substr(5))
                                                           : io::Version{};
      },
      // HIP's third number is a build, not a patch level.
      [&] { return read_defines(host, root + "/include/hip/hip_version.h", "HIP_VERSION", 2); },
      [&] { return read_defines(host, root + "/share/hip/version", "HIP_VERSION", 2); },
      [&] { return read_defines(host, root + "/bin/.hipVersion", "HIP_VERSION", 2); },
      [&] { return version_of_runtime_file(host, install, hip_major); }};
  for (const auto& source : sources) {
    if (io::Version release = source(); has_hip_major(release, hip_major)) return release;
  }
  return {};
}

Install open_install(const Host& host, const std::string& path) {
  if (!host.is_folder(path))
    refuse("{}: there is no such folder. Name the root of a ROCm install, such as /opt/rocm", path);
  const std::string root = host.real_path(path);
  if (std::optional<Install> install = find_install(host, root)) return *install;
  const std::string name = io::file_name(root);
  Install install = name == "lib" || name == "lib64" || name == "bin"
                        ? open_install(host, io::parent_of(root))
                        : describe_install(host, root, "classic");
  add_once(install.library_folders, root);
  if (install.release.empty()) install.release = version_of_runtime_file(host, install, 0);
  return install;
}

std::optional<Install> install_holding(const Host& host, const std::string& file) {
  std::string root = io::parent_of(file);
  for (int steps = 0; steps < 5 && !io::is_root(root); ++steps, root = io::parent_of(root)) {
    if (const std::string layout = layout_of(host, root); !layout.empty())
      return describe_install(host, root, layout);
  }
  return std::nullopt;
}

std::vector<Install> installs_from_environment(const Host& host) {
  const Strings values = list_of(releases().variables, std::bind_front(&Host::environment, &host));
  const Strings folders = list_where(values, std::bind_front(&Host::is_folder, &host));
  return list_of(folders, [&](const std::string& folder) { return open_install(host, folder); });
}

std::vector<Install> installs_in_usual_places(const Host& host, const std::string& sysroot) {
  std::vector<Install> installs;
  const auto add = [&](const std::string& folder, const std::string& pattern) {
    const auto first = static_cast<std::ptrdiff_t>(installs.size());
    for (const std::string& root : host.expand_glob(folder, pattern)) {
      if (host.is_folder(root)) installs.push_back(open_install(host, root));
    }
    std::ranges::stable_sort(installs.begin() + first, installs.end(), std::greater{}, &Install::release);
  };
  for (const std::string& prefix : releases().prefixes) add(sysroot + "/", prefix);
  for (const std::string variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    const std::string prefix = host.environment(variable);
    if (prefix.empty()) continue;
    add(prefix, "lib/python3*/site-packages/" + releases().pip_folders[0]);
    add(prefix, "Lib/site-packages/" + releases().pip_folders[0]);
    if (!version_in_name(host, prefix + "/conda-meta", releases().runtime_packages).empty()) add(prefix, "");
  }
  return installs;
}

}  // namespace rocwheel::scan
