#include "rocwheel/policy/releases.hpp"

#include "table.hpp"

namespace rocwheel::policy {
namespace {

void read_releases(Table& root, Releases& all) {
  root.get("variables", all.variables);
  root.get("prefixes", all.prefixes);
  root.get("runtime_packages", all.runtime_packages);
  root.get("pip_folders", all.pip_folders);
  root.get("pip_package", all.pip_package);
  root.for_each_key("driver_of", [&](Table& table, const std::string& release) {
    table.get(release, all.driver_of[io::parse_version(release)]);
  });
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

}  // namespace

const Releases& releases() {
  static const Releases all = read_facts("releases", read_releases);
  return all;
}

std::optional<Drivers> Releases::drivers_for(const io::Version& release) const {
  if (release.size() < 2) return std::nullopt;
  const io::Version series = {release[0], release[1]};
  auto own = driver_of.find(release);
  if (own == driver_of.end()) own = driver_of.find(series);
  if (own == driver_of.end()) return std::nullopt;
  Strings range;
  for (const Driver& driver : drivers) {
    if (driver.first <= series && series <= driver.last) range.push_back(driver.name);
  }
  // The oldest releases came with a driver from before the table of ranges begins.
  if (!has(range, own->second)) range.insert(range.begin(), own->second);
  // While driver and ROCm shared their numbers, they shared the patch level too.
  const bool same = own->second == io::format_version(series);
  return Drivers{
      same ? io::format_version(release, release.size() > 2 && release[2] != 0 ? 3 : 2) : own->second,
      range.front(), range.back()};
}

}  // namespace rocwheel::policy
