#include "scan/provenance.hpp"

#include "io/files.hpp"
#include "scan/packages.hpp"

namespace rocwheel::scan {
namespace {

/// Debian's copyright files leave the text of a common licence to a folder that every Debian system has.
void add_texts_pointed_at(std::string_view text, Provenance& provenance) {
  constexpr std::string_view kFolder = "/usr/share/common-licenses/";
  const auto is_in_name = [](char c) { return io::is_alphanumeric(c) || c == '-' || c == '.'; };
  for (std::size_t at = text.find(kFolder); at != std::string_view::npos; at = text.find(kFolder, at + 1)) {
    const std::string_view rest = text.substr(at + kFolder.size());
    std::string name(rest.begin(), std::ranges::find_if_not(rest, is_in_name));
    name.erase(name.find_last_not_of('.') + 1);
    if (name.empty()) continue;
    const std::string path = std::string(kFolder) + name;
    if (!io::is_file(path)) {
      add_once(provenance.absent_texts, path);
      continue;
    }
    provenance.licence_texts["common-licenses/" + name] = io::open_file(path);
    // The third LGPL is written as a list of changes to the GPL.
    if (io::file_name(io::real_path(path)) == "LGPL-3")
      add_texts_pointed_at(std::string(kFolder) + "GPL-3", provenance);
  }
}

void add_texts(const std::string& owner, const Strings& files, Provenance& provenance) {
  if (!io::is_plain_name(owner)) return;
  for (const std::string& file : files) {
    if (!io::is_plain_name(io::file_name(file))) continue;
    provenance.licence_texts[io::join_path(owner, io::file_name(file))] = io::open_file(file);
    add_texts_pointed_at(io::read_if_present(file), provenance);
  }
}

/// ROCm installs its licences under share/doc/<component>.
void add_texts_from_install(const Node& node, Provenance& provenance) {
  const policy::Library* library = node.decision.library;
  Strings components = {policy::stem_of(node.name)};
  if (library != nullptr) append(components, {library->key, library->package});
  if (library != nullptr) append(components, library->documents);
  for (const std::string& component : components) {
    if (component.empty() || !provenance.licence_texts.empty()) continue;
    add_texts(component,
              licence_files_in(io::parent_of(io::parent_of(node.location.path)) + "/share/doc/" + component),
              provenance);
  }
}

/// A few files of each folder of headers, which between them belong to every package that it draws on.
Strings sample_headers(const Node& node) {
  std::map<std::string, std::string> by_subfolder;
  for (const DataSet& set : node.data) {
    if (!set.is_headers) continue;
    for (const DataFile& file : set.files) {
      const Strings steps = io::split(io::relative_path(set.name, file.path), "/");
      by_subfolder.emplace(io::join_path(set.name, steps.size() > 1 ? steps[0] : ""),
                           io::real_path(file.content->name()));
    }
  }
  return values_of(by_subfolder);
}

std::string percent_encode(const std::string& text) {
  return io::percent_escaped(
      text, [](char c) { return !io::is_alphanumeric(c) && !io::contains("-._~", {&c, 1}); });
}

std::string package_url(const Package& package) {
  std::string vendor;
  for (const std::string& line : io::words(io::read_if_present("/etc/os-release"), "\n")) {
    if (line.starts_with("ID=") && package.manager != "conda")
      vendor = io::replace_all(line.substr(3), "\"", "") + "/";
  }
  return fmt::format("pkg:{}/{}{}@{}", package.manager, vendor, percent_encode(package.name),
                     percent_encode(package.version));
}

}  // namespace

std::string restricted_licence(const Graph& graph, const Node& node) {
  const policy::Library* library = node.decision.library;
  if (library == nullptr) return "";
  const io::Version& release =
      node.install && !node.install->release.empty() ? node.install->release : graph.release;
  return library->restricted_when.holds(release, graph.is_windows()) ? library->restricted_licence : "";
}

Provenances trace_provenance(const Graph& graph) {
  const auto from_host = [](const Node& node) { return node.shipped && node.location.space == Space::host; };
  const auto path_of = [](const Node& node) { return node.location.path; };
  const std::map<std::string, Package> packages = find_packages(list_where(graph.nodes, from_host, path_of));
  Provenances all;
  for (const Node& node : graph.nodes) {
    if (!from_host(node)) continue;
    Provenance& provenance = all[node.id] = {.origin = io::file_name(node.location.path),
                                             .licence = restricted_licence(graph, node)};
    if (provenance.licence.empty() && node.decision.library != nullptr)
      provenance.licence = node.decision.library->licence;
    if (const auto package = packages.find(node.location.path); package != packages.end()) {
      provenance.version = package->second.version;
      provenance.package = package_url(package->second);
      if (provenance.licence.empty()) provenance.licence = package->second.licence;
      add_texts(package->second.name, package->second.licence_files, provenance);
    } else if (node.install && !node.install->release.empty()) {
      provenance.version = io::format_version(node.install->release);
    } else if (const std::size_t at = node.location.path.rfind(".so."); at != std::string::npos) {
      provenance.version = node.location.path.substr(at + 4);
    }
    add_texts_from_install(node, provenance);
    for (const auto& [file, package] : find_packages(sample_headers(node)))
      add_texts(package.name, package.licence_files, provenance);
  }
  return all;
}

}  // namespace rocwheel::scan
