#include "python_packages.hpp"

#include "rocwheel/io/path.hpp"

namespace rocwheel::scan {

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
