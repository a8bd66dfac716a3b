#include "sets/read/faults.hpp"

#include "io/path.hpp"
#include "policy/requirement.hpp"
#include "sets/layout.hpp"

namespace rocwheel::sets {
namespace {

using SetRecord = scan::Manifest::Set;

/// Whether an installer that is asked for `wheel` with this extra must take `other`, and no other version.
bool pins(const archive::Artifact& wheel, const std::string& extra, const archive::Artifact& other) {
  const bool offers_extra =
      std::ranges::any_of(wheel.read_header("METADATA", "Provides-Extra"),
                          [&](const std::string& name) { return io::project_name(name) == extra; });
  return std::ranges::any_of(wheel.read_header("METADATA", "Requires-Dist"), [&](const std::string& line) {
    const std::optional<policy::Requirement> required = policy::parse_requirement(line);
    if (!required || !other.wheel || required->name != io::project_name(other.name())) return false;
    const bool applies =
        required->marker.empty() || (offers_extra && required->marker == "extra==\"" + extra + "\"");
    return applies && required->clauses.contains("==" + other.wheel->name.version);
  });
}

/// Those of `others` that asking for `main` with this extra does not bring.
Strings list_unrequired(const archive::Artifact& main, const std::string& extra,
                        std::vector<const archive::Artifact*> others) {
  std::vector<const archive::Artifact*> installed = {&main};
  for (std::size_t i = 0; i < installed.size(); ++i) {
    const auto brought = std::ranges::stable_partition(others, [&](const archive::Artifact* other) {
      return !pins(*installed[i], i == 0 ? extra : "", *other);
    });
    installed.insert(installed.end(), brought.begin(), brought.end());
    others.erase(brought.begin(), brought.end());
  }
  return list_of(others, [](const archive::Artifact* other) { return io::file_name(other->path); });
}

/// The extras that must bring a device wheel: its own, "all", and that of each GPU which no other serves.
Strings list_extras_of(const SetRecord& set, const SetRecord::Device& device) {
  if (device.label.empty()) return {""};
  Strings extras = {extra_of(device.label), extra_of("all")};
  for (const std::string& gpu : device.gpus) {
    const auto serves = [&](const SetRecord::Device& other) {
      return other.label == gpu || has(other.gpus, gpu);
    };
    if (std::ranges::count_if(set.devices, serves) == 1) add_once(extras, extra_of(gpu));
  }
  return extras;
}

}  // namespace

FileFaults compare_files(const archive::Artifact& wheel, bool is_own_part) {
  const std::string file = io::file_name(wheel.path);
  const std::optional<scan::Manifest> manifest = scan::read_manifest(wheel);
  if (!wheel.wheel || !manifest || !manifest->set.is_companion)
    return {file + " was not written as a wheel of a set", {}};
  if (is_own_part && manifest->added.empty()) return {};  // In the first layout, such a part lists no files.
  std::set<std::string> listed(manifest->added.begin(), manifest->added.end());
  const std::string marker = "/" + marker_name(wheel.wheel->name);
  if (std::ranges::none_of(listed, [&](const std::string& path) { return path.ends_with(marker); }))
    return {file + " holds the files of another build", {}};
  FileFaults faults;
  for (const archive::Member& member : wheel.members) {
    if (member.type == archive::Member::Type::folder || io::is_within(wheel.metadata_folder(), member.path))
      continue;
    if (listed.erase(member.path) == 0) faults.surplus.push_back(member.path);
  }
  if (!listed.empty())
    faults.loss = fmt::format("{} has lost {}", file, io::abridge({listed.begin(), listed.end()}, 3));
  return faults;
}

Strings find_add_on_faults(const SetRecord& set, const std::vector<const archive::Artifact*>& add_ons) {
  Strings faults;
  for (const archive::Artifact* add_on : add_ons) {
    const SetRecord::Wheel* record =
        find_by(set.wheels, io::file_name(add_on->path), &SetRecord::Wheel::file);
    if (record == nullptr) continue;
    const auto is_its_stamp = [&](const archive::Member& member) {
      return io::is_within(io::parent_of(scan::stamp_path(*add_on, true, 0)), member.path) &&
             member.type == archive::Member::Type::file && member.content->text() == record->stamp;
    };
    const bool has_stamp = record->stamp.empty() || std::ranges::any_of(add_on->members, is_its_stamp);
    if (!has_stamp || record->members != scan::digest_add_on(add_on->members, *add_on))
      faults.push_back(record->file + " is of another build, or its files were changed");
  }
  return faults;
}

Strings find_set_faults(const archive::Artifact& main, const SetRecord& set, const SetRecord::Device& device,
                        const std::vector<const archive::Artifact*>& others) {
  Strings faults;
  for (const archive::Artifact* other : others) {
    const SetRecord::Wheel* record = find_by(set.wheels, io::file_name(other->path), &SetRecord::Wheel::file);
    const FileFaults found = compare_files(*other, record != nullptr && record->is_own);
    if (!found.loss.empty()) faults.push_back(found.loss);
  }
  for (const std::string& extra : list_extras_of(set, device)) {
    const Strings unrequired = list_unrequired(main, extra, others);
    if (unrequired.empty()) continue;
    faults.push_back(fmt::format("installing {}{} does not bring {}, since no METADATA pins it",
                                 io::project_name(main.name()), extra.empty() ? "" : "[" + extra + "]",
                                 io::abridge(unrequired, 3)));
    break;
  }
  return faults;
}

}  // namespace rocwheel::sets
