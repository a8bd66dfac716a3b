#include "sets/read/device_wheels.hpp"

#include "io/files.hpp"
#include "policy/requirement.hpp"
#include "repair/plan/plan.hpp"

namespace rocwheel::sets {

std::vector<archive::Artifact> open_device_wheels(const archive::Artifact& host, const io::Limits& limits) {
  const auto has_marker = [](const policy::Requirement& requirement) { return !requirement.marker.empty(); };
  Strings required =
      list_where(plan::read_declarations(host).requirements, has_marker, &policy::Requirement::name);
  std::vector<archive::Artifact> wheels;
  if (required.empty()) return wheels;
  const std::string folder = io::parent_of(io::absolute_path(host.path));
  for (const std::string& name : io::list_folder(folder)) {
    const Strings fields = io::split(name, "-");
    if (!name.ends_with(".whl") || fields.size() < 5 || fields[1] != host.wheel->name.version ||
        !has(required, io::project_name(fields[0])))
      continue;
    archive::Artifact wheel = archive::open_artifact(io::join_path(folder, name), limits);
    const auto is_archive = [](const archive::Member& member) { return member.path.ends_with(".kpack"); };
    if (std::ranges::none_of(wheel.members, is_archive)) continue;
    std::erase(required, io::project_name(fields[0]));  // One for another Python has the same kernels.
    wheels.push_back(std::move(wheel));
  }
  return wheels;
}

}  // namespace rocwheel::sets
