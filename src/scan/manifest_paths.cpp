#include "io/path.hpp"
#include "scan/manifest.hpp"

namespace rocwheel::scan {
namespace {

std::string version_of_dist_info(const std::string& dist_info) {
  const std::string stem = dist_info.substr(0, dist_info.rfind('.'));
  return stem.substr(stem.find('-') + 1);
}

/// Calls `follow` on the paths of the added, merged and edited files.
void follow_paths(Manifest& manifest, const std::function<void(std::string&)>& follow) {
  std::ranges::for_each(manifest.added, follow);
  for (auto [copy, file] : std::exchange(manifest.merged, {})) {
    std::string path = copy;
    follow(path);
    follow(file);
    manifest.merged[path] = file;
  }
  for (Manifest::Edit& edit : manifest.edits) {
    follow(edit.path);
    follow(edit.original_path);
  }
}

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
  follow_paths(manifest, follow);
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
  if (!add_on.gpus.empty()) manifest.gpus = add_on.gpus;
  manifest.set = {};
}

/// The records of the archives that were unpacked last: the base's further parts, and one whole add-on.
std::vector<Manifest::Set::Wheel> list_unpacked(const Manifest::Set& set, const archive::Artifact& artifact) {
  const auto stamp_at = [&](bool is_add_on, std::size_t part) {
    const archive::Member* stamp = artifact.find(stamp_path(artifact, is_add_on, part));
    return stamp != nullptr ? stamp->content->text() : "";
  };
  const auto first = std::ranges::find(set.wheels, stamp_at(true, 0), &Manifest::Set::Wheel::stamp);
  std::vector<Manifest::Set::Wheel> unpacked;
  std::size_t base_parts = 1, add_on_parts = 0;
  for (const Manifest::Set::Wheel& part : set.wheels) {
    if (!part.is_own && (first == set.wheels.end() || part.device != first->device)) continue;
    if (part.stamp != stamp_at(!part.is_own, part.is_own ? base_parts++ : add_on_parts++))
      fail("{}: it lacks {}, or has that of another release or GPU. Unpack it over this folder",
           artifact.path, part.file);
    unpacked.push_back(part);
  }
  return unpacked;
}

}  // namespace

std::string add_on_folder(const archive::Artifact& artifact, const std::string& name) {
  return fmt::format("{}/add-ons/{}", artifact.metadata_folder(), name);
}

std::string stamp_path(const archive::Artifact& artifact, bool is_add_on, std::size_t part) {
  return fmt::format("{}/stamps/{}-{}", artifact.metadata_folder(), is_add_on ? "add-on" : "base", part + 1);
}

std::string digest_add_on(std::vector<archive::Member> members, const archive::Artifact& artifact) {
  for (archive::Member& member : members) member.path = io::relative_path(artifact.top, member.path);
  return digest_members(members, io::relative_path(artifact.top, artifact.metadata_folder()));
}

Manifest follow_unpacking(Manifest manifest, const archive::Artifact& artifact) {
  manifest = follow_new_top(std::move(manifest), artifact, artifact.metadata_folder());
  std::vector<const archive::Member*> records;
  for (const archive::Member& member : artifact.members) {
    const std::string folder = io::parent_of(member.path);
    if (io::file_name(member.path) == kManifestName &&
        folder == add_on_folder(artifact, io::file_name(folder)))
      records.push_back(&member);
  }
  if (records.empty()) return manifest;
  const bool has_stamps = !manifest.set.wheels.empty() && !manifest.set.wheels[0].stamp.empty();
  const auto unpacked = has_stamps ? list_unpacked(manifest.set, artifact) : manifest.set.wheels;
  bool has_add_on = false, has_other_add_on = false;
  for (const archive::Member* member : records) {
    const std::string folder = io::parent_of(member->path);
    const std::string name = io::file_name(folder);
    const Manifest add_on =
        follow_new_top(parse_manifest(member->content->name(), member->content->text()), artifact, folder);
    const auto has_name = [&](const Manifest::Set::Wheel& part) {
      return io::contains(part.file + ".", "-" + name + ".");
    };
    const bool is_in_use = !has_stamps || std::ranges::any_of(unpacked, has_name);
    if (name.starts_with("rocm")) (is_in_use ? has_add_on : has_other_add_on) = true;
    if (is_in_use) join_add_on(add_on, name, manifest);
    // What a replaced add-on has left goes when the repair is undone.
    append(manifest.added, add_on.added);
    manifest.added.push_back(member->path);
  }
  if (has_other_add_on && !has_add_on)
    fail(
        "{}: its add-on is of another release, or lacks its first part. Unpack this release's add-on over it",
        artifact.path);
  return manifest;
}

Manifest follow_new_version(Manifest manifest, const archive::Artifact& artifact) {
  const auto sbom = std::ranges::find_if(manifest.added, [](const std::string& path) {
    return path.ends_with(fmt::format(".dist-info/{}", kSbomName));
  });
  if (!artifact.wheel || sbom == manifest.added.end()) return manifest;
  // Such a record is forged, not outdated, and undoing it is refused.
  if (!io::is_plain_name(manifest.original.version) || !io::is_plain_name(manifest.original.dist_info))
    return manifest;
  const archive::Wheel& now = *artifact.wheel;
  const archive::Wheel written{now.name, sbom->substr(0, sbom->find('/'))};
  // A repair renames dist-info only to add a label to the version.
  const bool labelled = written.dist_info != manifest.original.dist_info;
  const std::string written_version =
      labelled ? version_of_dist_info(written.dist_info) : manifest.original.version;
  if (written.dist_info == now.dist_info && written_version == now.name.version) return manifest;

  const std::string label =
      written_version.substr(std::min(manifest.original.version.size(), written_version.size()));
  const std::size_t label_size = now.name.version.ends_with(label) ? label.size() : 0;
  manifest.original.version = now.name.version.substr(0, now.name.version.size() - label_size);
  manifest.original.dist_info =
      label_size == 0 ? now.dist_info
                      : fmt::format("{}-{}.dist-info", now.dist_info.substr(0, now.dist_info.find('-')),
                                    manifest.original.version);
  const auto follow = [&](std::string& path) { path = archive::restated_path(path, written, now); };
  follow_paths(manifest, follow);
  for (Manifest::Insertion& insertion : manifest.insertions) follow(insertion.path);
  return manifest;
}

}  // namespace rocwheel::scan
