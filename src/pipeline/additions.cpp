#include "pipeline/additions.hpp"

#include "io/project_name.hpp"
#include "io/system.hpp"
#include "pipeline/request.hpp"
#include "rocwheel/io/path.hpp"
#include "rocwheel/policy/platforms.hpp"
#include "rocwheel/scan/binary.hpp"

namespace rocwheel::pipeline {
namespace {

/// The length of the longest start of `destination` that is a folder of the wheel.
std::size_t measure_hold(const archive::Artifact& wheel, std::string destination) {
  const auto is_below = [&](const archive::Member& member) {
    return member.path.starts_with(destination + "/");
  };
  while (!destination.empty() && std::ranges::none_of(wheel.members, is_below))
    destination = io::parent_of(destination);
  return destination.size();
}

bool opens_libraries(const archive::Member& member) {
  if (!member.path.ends_with(".py")) return false;
  const std::string source = member.content->text();
  return io::contains(source, "ctypes") || io::contains(source, "cffi");
}

}  // namespace

policy::Policy without_others_additions(policy::Policy policy, const archive::Artifact& artifact,
                                        const api::Inputs& inputs) {
  if (!artifact.wheel || (policy.added_data.empty() && policy.environment.empty())) return policy;
  for (const std::string& path : inputs.paths) {
    if (path == artifact.path || !io::lower(path).ends_with(".whl")) continue;
    const archive::Artifact other = open_artifact(path, inputs);
    if (io::project_name(other.name()) == io::project_name(artifact.name())) continue;
    const auto is_others = [&](const std::string& destination) {
      return measure_hold(other, destination) > measure_hold(artifact, destination);
    };
    std::erase_if(policy.added_data,
                  [&](const policy::AddedData& data) { return is_others(data.destination); });
    std::erase_if(policy.environment, [&](const auto& variable) { return is_others(variable.second); });
  }
  return policy;
}

std::string choose_architecture(const archive::Artifact& artifact, const policy::Policy& policy,
                                const std::string& platform) {
  if (!artifact.wheel || policy.include.empty() || !has(artifact.wheel->name.platforms, "any") ||
      std::ranges::none_of(artifact.members, opens_libraries))
    return "";
  if (platform.starts_with("win")) return platform;
  if (!platform.empty()) return policy::parse_platform_tag(platform).architecture;
  if (policy::is_windows_name(policy.include[0])) return "win_amd64";
  return scan::read_binary(io::open_file(io::own_program())).value_or(scan::Binary{}).architecture;
}

}  // namespace rocwheel::pipeline
