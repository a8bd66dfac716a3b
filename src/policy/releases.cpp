#include "policy/releases.hpp"

#include <fmt/format.h>

#include "io/path.hpp"
#include "policy/processors.hpp"
#include "policy/table.hpp"

namespace rocwheel::policy {
namespace {

void read_releases(Table& root, Releases& all) {
  root.get("variables", all.variables);
  root.get("prefixes", all.prefixes);
  root.get("runtime_packages", all.runtime_packages);
  root.get("pip_folders", all.pip_folders);
  root.get("pip_package", all.pip_package);
  root.get("pip_device_advice", all.pip_device_advice);
  root.get("library_folders", all.library_folders);
  root.get("pip_names", all.pip_names);
  root.get("runtime_file", all.runtime_file);
  root.get_version("last_named_as_hip", all.last_named_as_hip);
  root.for_each_item("headers", [&](Table& table) {
    Releases::HeaderFolder& folder = all.headers.emplace_back();
    table.get("folder", folder.folder);
    table.get("search", folder.search);
    table.get("from", folder.from);
    table.get("start", folder.start);
    table.get("holds_rocm", folder.holds_rocm);
  });
  root.get("hip_major", all.hip_majors);
  root.get("driver_of", all.driver_of);
  root.for_each_item("drivers", [&](Table& table) {
    Releases::Driver& driver = all.drivers.emplace_back();
    Strings runs;
    table.get("name", driver.name);
    table.get("runs", runs);
    driver.first = io::parse_version(runs.at(0));
    driver.last = io::parse_version(runs.at(1));
  });
  root.for_each_key("device_code", [&](Table& table, const std::string& form) {
    table.get_version(form, all.device_code[form]);
  });
}

void read_runtime_facts(Table& root, RuntimeFacts& facts) {
  root.get("integrated", facts.integrated);
  root.get_version("override_keeps_major_since", facts.override_keeps_major_since);
  root.get("unknown_up_to", facts.unknown_up_to);
  root.get("unknown_since", facts.unknown_since);
  root.get("pci_ids", facts.pci_ids);
  root.get("module_of", facts.module_of);
}

}  // namespace

const Releases& releases() {
  static const Releases all = read_facts("releases", read_releases);
  return all;
}

Strings Releases::list_pip_library_folders() const {
  Strings folders;
  for (const std::string& folder : library_folders) {
    for (const std::string& package : pip_folders) folders.push_back(io::join_path(package, folder));
  }
  return folders;
}

unsigned Releases::hip_major_of(const io::Version& release) const {
  return hip_majors.contains(release.at(0)) ? hip_majors.at(release[0]) : release[0];
}

std::string Releases::describe_hip_major(unsigned major) const {
  std::string text = fmt::format("ROCm {}", major);
  for (const auto& [rocm, hip] : hip_majors) {
    if (hip == major) text += fmt::format(" or {}", rocm);
  }
  return text;
}

io::Version Releases::release_in_runtime_name(const std::string& name) const {
  if (!io::matches_glob(runtime_file, name)) return {};
  io::Version version = io::parse_version(name.substr(name.find(".so.") + 4));
  version.resize(2);  // The third number is a build.
  return version <= last_named_as_hip ? version : io::Version{};
}

std::optional<Drivers> Releases::drivers_for(const io::Version& release) const {
  if (release.size() < 2) return std::nullopt;
  const io::Version series = {release[0], release[1]};
  auto own = driver_of.find(release);
  if (own == driver_of.end()) own = driver_of.find(series);
  if (own == driver_of.end()) return std::nullopt;
  const auto runs_it = [&](const Driver& driver) { return driver.first <= series && series <= driver.last; };
  Strings range = list_where(drivers, runs_it, &Driver::name);
  if (range.empty()) return Drivers{own->second, "", ""};
  // The oldest releases came with a driver from before the table of ranges begins.
  if (!has(range, own->second)) range.insert(range.begin(), own->second);
  // While driver and ROCm shared their numbers, they shared the patch level too.
  const bool same = own->second == io::format_version(series);
  return Drivers{
      same ? io::format_version(release, release.size() > 2 && release[2] != 0 ? 3 : 2) : own->second,
      range.front(), range.back()};
}

io::Version release_in_path(const std::string& path) {
  if (!io::is_absolute(path)) return {};
  for (const std::string& step : io::words(path, "/")) {
    const bool is_core = io::matches_glob("core-[0-9]*.[0-9]*", step) && io::contains(path, "rocm");
    if (is_core || io::matches_glob("rocm-[0-9]*.[0-9]*", step)) return io::parse_version(step.substr(5));
  }
  return {};
}

const RuntimeFacts& runtime_facts() {
  static const RuntimeFacts facts = read_facts("runtime", read_runtime_facts);
  return facts;
}

Strings RuntimeFacts::list_known(io::Version release) const {
  if (release.size() < 2) return {};
  release.resize(2);
  Strings unknown, known;
  for (auto later = unknown_up_to.lower_bound(release); later != unknown_up_to.end(); ++later)
    append(unknown, later->second);
  if (unknown.empty()) return {};
  for (const auto& [since, names] : unknown_since) {
    if (since <= release) append(unknown, names);
  }
  for (const Processor& processor : processors()) {
    if (!has(unknown, processor.name) && !io::contains(processor.name, "-")) known.push_back(processor.name);
  }
  return known;
}

std::string RuntimeFacts::oldest_module_of(const std::string& driver) const {
  const auto later = module_of.upper_bound(io::parse_version(driver));
  return later == module_of.begin() ? "" : std::prev(later)->second;
}

}  // namespace rocwheel::policy
