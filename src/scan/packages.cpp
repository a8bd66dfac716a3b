#include "scan/packages.hpp"

#include <nlohmann/json.hpp>

#include "io/files.hpp"
#include "io/path.hpp"
#include "io/process.hpp"

namespace rocwheel::scan {
namespace {

using Packages = std::map<std::string, Package>;

Strings versions_in_status(std::string_view status, const Strings& patterns) {
  Strings versions;
  constexpr std::string_view kPackage = "Package: ", kVersion = "\nVersion: ";
  while (status.starts_with(kPackage)) {
    const std::string_view entry = status.substr(0, status.find("\n\n"));
    status.remove_prefix(std::min(status.size(), entry.size() + 2));
    const std::string name(entry.substr(kPackage.size(), entry.find('\n') - kPackage.size()));
    const std::size_t at = io::matches_any(patterns, name) ? entry.find(kVersion) : std::string_view::npos;
    if (at == std::string_view::npos || !io::contains(entry, " ok installed")) continue;
    const std::string_view version = entry.substr(at + kVersion.size());
    versions.push_back(io::split(version.substr(0, version.find('\n')), ":").back());
  }
  return versions;
}

void ask_dpkg(const Strings& files, Packages& found) {
  const std::string status = io::read_if_present("/var/lib/dpkg/status");
  Strings left = list_where(files, [&](const std::string& file) {
    return !found.contains(file) && io::matches_any({"/usr/*", "/lib*", "/opt/*"}, file);
  });
  // Shared libraries' packages have short lists and names that start with "lib", so those come first.
  Strings lists = left.empty() ? Strings{} : io::expand_glob("/var/lib/dpkg/info", "*.list");
  std::ranges::stable_partition(
      lists, [](const std::string& list) { return io::matches_glob("*/lib*[0-9]*", list); });
  for (auto list = lists.begin(); list != lists.end() && !left.empty(); ++list) {
    const std::string paths = io::read_if_present(*list);
    const std::string base = io::file_name(*list);
    const std::string name = base.substr(0, std::min(base.find(':'), base.rfind('.')));
    std::erase_if(left, [&](const std::string& file) {
      // A merged /usr holds files that their package lists under /lib.
      const std::string unmerged = file.starts_with("/usr/lib") ? file.substr(4) : file;
      if (!io::contains(paths, unmerged + "\n")) return false;
      if (!io::contains(paths, "\n" + file + "\n") && !io::contains(paths, "\n" + unmerged + "\n"))
        return false;
      const Strings versions = versions_in_status(status, {name});
      found[file] = {"deb", name, versions.empty() ? "" : versions[0], "",
                     licence_files_in("/usr/share/doc/" + name)};
      return true;
    });
  }
}

void ask_rpm(const std::string& file, Packages& found) {
  const std::string rpm = io::find_program("rpm");
  if (rpm.empty() || io::list_folder("/var/lib/rpm").empty()) return;
  const io::Outcome query =
      io::run({{rpm, "-qf", "--qf", "%{NAME}\n%{VERSION}-%{RELEASE}\n%{LICENSE}\n", file}});
  const Strings lines = io::words(query.output, "\n");
  if (!query.ok() || lines.size() < 3) return;
  found[file] = {"rpm", lines[0], lines[1], lines[2], licence_files_in("/usr/share/licenses/" + lines[0])};
}

void ask_conda(const std::string& file, Packages& found) {
  std::string prefix = io::parent_of(file);
  while (!io::is_root(prefix) && !io::is_folder(prefix + "/conda-meta")) prefix = io::parent_of(prefix);
  const std::string quoted = fmt::format("\"{}\"", io::relative_path(prefix, file));
  for (const std::string& path : io::expand_glob(prefix, "conda-meta/*.json")) {
    const std::string text = io::read_if_present(path);
    const auto record =
        io::contains(text, quoted) ? nlohmann::json::parse(text, nullptr, false) : nlohmann::json();
    if (!record.is_object()) continue;
    const auto field = [&](const char* key) {
      return record.contains(key) && record[key].is_string() ? record[key].get<std::string>() : "";
    };
    found[file] = {"conda", field("name"), field("version"), field("license"),
                   licence_files_in(field("extracted_package_dir") + "/info/licenses")};
    return;
  }
}

}  // namespace

std::map<std::string, Package> find_packages(const Strings& files) {
  Packages found;
  if (files.empty()) return found;
  for (const std::string& file : files) ask_conda(file, found);
  ask_dpkg(files, found);
  for (const std::string& file : files) {
    if (!found.contains(file)) ask_rpm(file, found);
  }
  return found;
}

Strings list_installed_versions(const Host& host, const Strings& patterns) {
  return versions_in_status(host.read_if_present("/var/lib/dpkg/status"), patterns);
}

Strings licence_files_in(const std::string& folder) {
  Strings files;
  for (const std::string& name : io::list_folder(folder)) {
    const bool is_licence =
        io::matches_any({"licen[cs]e*", "copying*", "copyright*", "notice*", "eula*"}, io::lower(name));
    if (is_licence && io::is_file(io::join_path(folder, name))) files.push_back(io::join_path(folder, name));
  }
  return files;
}

}  // namespace rocwheel::scan
