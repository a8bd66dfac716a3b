#include "scan/python/distributions.hpp"

#include "io/path.hpp"
#include "policy/catalogue.hpp"
#include "scan/binary.hpp"

namespace rocwheel::scan {

std::map<std::string, std::string> list_installed(const Host& host, const Strings& sites) {
  std::map<std::string, std::string> installed;
  for (const std::string& site : sites) {
    for (const std::string& path : host.expand_glob(site, "*.dist-info")) {
      const std::string folder = io::file_name(path);
      installed.emplace(io::project_name(folder.substr(0, folder.find('-'))), path);
    }
  }
  return installed;
}

Distribution read_distribution(const Host& host, const std::string& dist_info) {
  const std::string folder = io::file_name(dist_info);
  const Strings names = archive::Headers(host.read_if_present(dist_info + "/METADATA")).get("Name");
  Distribution distribution{.name = names.empty() ? folder.substr(0, folder.find('-')) : names[0],
                            .site = io::parent_of(dist_info)};
  for (const archive::RecordRow& row : archive::parse_record(host.read_if_present(dist_info + "/RECORD"))) {
    const std::string path = io::normal_path(io::replace_all(row.path, "\\", "/"));
    const std::string name = io::lower(io::file_name(path));
    if (name.ends_with(".so") || io::contains(name, ".so.") || name.ends_with(".dll"))
      distribution.libraries.emplace(name, path);
    if (name == "__init__.py" && std::ranges::count(path, '/') == 1)
      distribution.packages.insert(io::parent_of(path));
  }
  return distribution;
}

std::optional<std::string> find_library_in(const Host& host, const Distribution& distribution,
                                           const std::string& library) {
  const auto is_installed = [&](const std::string& path) {
    return host.is_file(io::join_path(distribution.site, path));
  };
  const auto [first, last] = distribution.libraries.equal_range(io::lower(library));
  for (auto entry = first; entry != last; ++entry) {
    const bool is_same_name = policy::is_windows_name(library) || io::file_name(entry->second) == library;
    if (is_same_name && is_installed(entry->second)) return entry->second;
  }
  // PyTorch ships libfoo.so.6 as libfoo.so. Once loaded, it answers to its SONAME.
  const std::size_t version = library.find(".so.");
  if (version == std::string::npos) return std::nullopt;
  const auto bare = distribution.libraries.find(io::lower(library.substr(0, version + 3)));
  if (bare == distribution.libraries.end() || !is_installed(bare->second)) return std::nullopt;
  const std::optional<Binary> binary =
      read_binary(host.open_file(io::join_path(distribution.site, bare->second)));
  return binary && binary->soname == library ? std::optional(bare->second) : std::nullopt;
}

Strings list_sites_around(const Host& host, const std::string& file) {
  // A wheel's data can be installed into the environment's own lib/.
  Strings sites = host.expand_glob(io::parent_of(file), "python3*/site-packages");
  for (std::string folder = io::parent_of(file); !io::is_root(folder); folder = io::parent_of(folder))
    sites.push_back(folder);
  return sites;
}

PythonPackages::PythonPackages(const archive::Artifact& artifact, const std::set<std::string>& shared) {
  if (!artifact.wheel) return;
  for (const archive::Member& member : artifact.members) {
    if (!member.path.ends_with("/__init__.py") || shared.contains(member.path)) continue;
    const std::string folder = io::parent_of(artifact.installed_path(member.path));
    if (!folder.empty() && io::is_within("", folder)) inits_[folder] = member.path;
  }
}

std::string PythonPackages::outermost(std::string folder) const {
  std::string found;
  for (; !folder.empty(); folder = io::parent_of(folder)) {
    if (inits_.contains(folder)) found = folder;
  }
  return found;
}

}  // namespace rocwheel::scan
