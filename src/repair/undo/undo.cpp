#include "repair/undo/undo.hpp"

#include <set>

#include "formats/elf/symbols.hpp"
#include "repair/assemble/edits.hpp"
#include "repair/assemble/metadata.hpp"

namespace rocwheel::repair {
namespace {

using archive::Member;
using Index = std::map<std::string, Member*>;

Member& member_at(const archive::Artifact& artifact, const Index& index, const std::string& path) {
  const auto found = index.find(path);
  if (found == index.end()) {
    fail(
        "{}: {} names the member {}, which is not there. The artifact was changed after its repair; repair "
        "the original instead",
        artifact.path, scan::kManifestName, path);
  }
  return *found->second;
}

/// rocwheel 0.2 did not record the needs that shaking dropped, but their names are still among the strings.
void require_all_needs(const archive::Artifact& artifact, const Member& reverted) {
  if (!elf::has_magic(reverted.content->peek(0, 4))) return;
  const elf::File file(reverted.content);
  const elf::Linkage& linkage = file.linkage();
  for (const std::string& name : io::words(file.strings()->read(0, elf::measure_strings(file)), {"\0", 1})) {
    const bool is_library = io::matches_any({"*.so", "*.so.*"}, name);
    if (is_library && !has(linkage.needed, name) && name != linkage.soname) {
      refuse("{}: an earlier rocwheel shook it, and {} no longer links {}. Repair the original instead",
             artifact.path, io::printable(reverted.path), io::printable(name));
    }
  }
}

Stash make_stash(const archive::Artifact& artifact, const Index& index, const scan::Manifest& manifest) {
  Stash stash;
  // The libraries that stayed whole go too, lest they be mixed with those of another install.
  if (scan::was_shaken(manifest)) return stash;
  std::map<std::string, int> claims;
  for (const scan::Manifest::Vendored& library : manifest.vendored) {
    for (const std::string& alias : library.aliases) ++claims[alias];
  }
  const auto place_of = [](const std::string& place) { return io::normal_path("lib/" + place); };
  for (const scan::Manifest::Vendored& library : manifest.vendored) {
    // Two files of one name were told apart by folders of the build machine, which only it has.
    if (std::ranges::any_of(library.aliases, [&](const std::string& alias) { return claims.at(alias) > 1; }))
      continue;
    const std::string place = place_of(library.place);
    stash.files.members.push_back({place, member_at(artifact, index, library.path).content});
    for (const std::string& alias : library.aliases) {
      stash.files.members.push_back(
          {place_of(alias), io::from_bytes(alias, library.place), 0777, Member::Type::link});
    }
    for (const auto& [path, data_place] : library.data) {
      stash.files.members.push_back({place_of(data_place), member_at(artifact, index, path).content});
    }
    Stash::Record& record = stash.records[place];
    record = {{io::file_name(library.origin), library.version, library.package, library.licence, {}},
              library.fingerprint};
    for (const std::string& name : library.licence_files) {
      const std::string path =
          io::normal_path(io::join_path(licence_folder(artifact.metadata_folder()), name));
      // An add-on's are in a folder of its own, which has the same end.
      record.provenance
          .licence_texts[path.substr(path.rfind(licence_folder("")) + licence_folder("").size() + 1)] =
          member_at(artifact, index, path).content;
    }
  }
  return stash;
}

}  // namespace

Stash undo(archive::Artifact& artifact, const scan::Manifest& manifest) {
  Index index;
  for (Member& member : artifact.members) index[member.path] = &member;
  const bool may_lack_records = manifest.shaken.empty() && scan::recorded_policy(manifest).shake;
  for (const scan::Manifest::Edit& edit : manifest.edits) {
    Member& member = member_at(artifact, index, edit.path);
    member.replace(revert(member.content, edit));
    if (may_lack_records && !edit.original_path.empty()) require_all_needs(artifact, member);
  }
  for (const scan::Manifest::Insertion& insertion : manifest.insertions) {
    Member& member = member_at(artifact, index, insertion.path);
    std::string text = member.content->text();
    if (const std::size_t at = text.find(insertion.text); at != std::string::npos)
      member.replace(text.erase(at, insertion.text.size()));
  }
  Stash stash = make_stash(artifact, index, manifest);

  std::set<std::string> added(manifest.added.begin(), manifest.added.end());
  added.insert(io::join_path(artifact.metadata_folder(), scan::kManifestName));
  for (const scan::Manifest::Edit& edit : manifest.edits) {  // A program goes back to where its launcher is.
    if (edit.original_path.empty() || edit.original_path == edit.path) continue;
    member_at(artifact, index, edit.original_path).replace(member_at(artifact, index, edit.path).content);
  }
  for (const auto& [copy, file] : manifest.merged)
    member_at(artifact, index, copy).replace(member_at(artifact, index, file).content);
  std::erase_if(artifact.members, [&](const Member& member) { return added.contains(member.path); });
  std::set<std::string> emptied;
  for (const std::string& path : added) {
    for (std::string above = io::parent_of(path); above.size() > 1; above = io::parent_of(above))
      emptied.insert(above);
  }
  std::erase_if(artifact.members, [&](const Member& member) {
    return member.type == Member::Type::folder && emptied.contains(member.path);
  });

  if (artifact.wheel) {
    archive::Wheel original = *artifact.wheel;
    original.name.version = manifest.original.version;
    original.name.platforms = manifest.original.platforms;
    original.dist_info = manifest.original.dist_info;
    const std::string name = original.name.file_name();
    if (!io::is_plain_name(name) || !io::is_plain_name(original.dist_info) ||
        !original.dist_info.ends_with(".dist-info") ||
        archive::parse_wheel_name(name).version != original.name.version) {
      fail("{}: {} records an impossible original name. Repair the original wheel instead", artifact.path,
           scan::kManifestName);
    }
    const MetadataLines lines = {{"Requires-Dist", manifest.requirements},
                                 {"Provides-Extra", manifest.extras},
                                 {"License-File", manifest.licence_files}};
    restate(artifact.members, *artifact.wheel, original,
            {.removed = lines, .metadata_version = io::printable(manifest.original.metadata_version)});
    artifact.wheel = original;
  }
  std::erase_if(stash.files.members, [](const Member& member) { return !io::is_plain_path(member.path); });
  return stash;
}

}  // namespace rocwheel::repair
