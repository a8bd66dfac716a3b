#include "bundle/add_ons.hpp"

#include "rocwheel/io/path.hpp"

namespace rocwheel::bundle {
namespace {

/// The bill of materials is among the added files, and so tells the top folder that they were written under.
Manifest follow_new_top(Manifest manifest, const archive::Artifact& artifact, const std::string& records) {
  const std::string sbom = io::join_path(io::relative_path(artifact.top, records), kSbomName);
  const auto recorded = std::ranges::find_if(
      manifest.added, [&](const std::string& path) { return ("/" + path).ends_with("/" + sbom); });
  if (recorded == manifest.added.end()) return manifest;
  const std::string old_top = recorded->substr(0, recorded->size() - sbom.size());
  const auto follow = [&](std::string& path) {
    if (!path.empty() && path.starts_with(old_top))
      path = io::join_path(artifact.top, path.substr(old_top.size()));
  };
  std::ranges::for_each(manifest.added, follow);
  for (Manifest::Edit& edit : manifest.edits) {
    follow(edit.path);
    follow(edit.original_path);
  }
  for (Manifest::Vendored& library : manifest.vendored) {
    follow(library.path);
    for (const auto& [old_path, place] : std::exchange(library.data, {})) {
      std::string path = old_path;
      follow(path);
      library.data[path] = place;
    }
  }
  return manifest;
}

void join_add_on(const Manifest& add_on, const std::string& name, Manifest& manifest) {
  // A later add-on has replaced the libraries of an earlier one.
  for (const Manifest::Edit& edit : add_on.edits) {
    std::erase_if(manifest.edits, [&](const Manifest::Edit& other) { return other.path == edit.path; });
    manifest.edits.push_back(edit);
  }
  for (Manifest::Vendored library : add_on.vendored) {
    for (std::string& file : library.licence_files)
      file = fmt::format("../../add-ons/{}/licenses/vendored/{}", name, file);
    std::erase_if(manifest.vendored,
                  [&](const Manifest::Vendored& other) { return other.path == library.path; });
    manifest.vendored.push_back(std::move(library));
  }
  append(manifest.added, add_on.added);
  if (!add_on.gpus.empty()) manifest.gpus = add_on.gpus;
  manifest.set = {};
}

}  // namespace

std::string add_on_folder(const archive::Artifact& artifact, const std::string& name) {
  return fmt::format("{}/add-ons/{}", artifact.metadata_folder(), name);
}

std::string digest_add_on(std::vector<archive::Member> members, const archive::Artifact& artifact) {
  for (archive::Member& member : members) member.path = io::relative_path(artifact.top, member.path);
  return digest_members(members, io::relative_path(artifact.top, artifact.metadata_folder()));
}

Manifest follow_unpacking(Manifest manifest, const archive::Artifact& artifact) {
  manifest = follow_new_top(std::move(manifest), artifact, artifact.metadata_folder());
  for (const archive::Member& member : artifact.members) {
    const std::string folder = io::parent_of(member.path);
    const std::string name = io::file_name(folder);
    if (io::file_name(member.path) != kManifestName || folder != add_on_folder(artifact, name)) continue;
    join_add_on(
        follow_new_top(parse_manifest(member.content->name(), member.content->text()), artifact, folder),
        name, manifest);
    manifest.added.push_back(member.path);
  }
  return manifest;
}

}  // namespace rocwheel::bundle
