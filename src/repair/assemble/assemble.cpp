#include "repair/assemble/assemble.hpp"

#include <set>

#include "formats/elf/editor.hpp"
#include "formats/gpu/loose_code.hpp"
#include "io/splice.hpp"
#include "policy/releases.hpp"
#include "repair/assemble/metadata.hpp"
#include "repair/plan/added_libraries.hpp"

namespace rocwheel::repair {
namespace {

using archive::Member;

class Assembly {
 public:
  Assembly(const Materials& materials, scan::Manifest manifest)
      : materials_(materials), manifest_(std::move(manifest)) {
    for (const Member& member : materials.artifact.members) members_[member.path] = member;
    metadata_ =
        materials.metadata_folder.empty() ? materials.artifact.metadata_folder() : materials.metadata_folder;
    add_files();
  }

  archive::Contents finish() {
    const std::string sbom = io::join_path(metadata_, scan::kSbomName);
    members_.erase(sbom);
    const auto& old = materials_.artifact.wheel;
    const MetadataEdit edit = old && materials_.plan.wheel ? edit_metadata(*old) : MetadataEdit{};
    archive::Contents contents{.members = values_of(members_)};
    if (old && materials_.plan.wheel) restate(contents.members, *old, *materials_.plan.wheel, edit);
    const std::string metadata = final_path(metadata_);
    // dist-info goes last, so that a tool can amend it without rewriting the rest.
    std::ranges::stable_partition(
        contents.members, [&](const Member& member) { return !io::is_within(metadata, member.path); });
    record_surroundings();
    manifest_.members = scan::digest_members(contents.members, metadata);
    if (!old) manifest_.links = scan::digest_links(contents.members);
    manifest_.added.push_back(final_path(sbom));
    const auto make_manifest = [manifest = manifest_, metadata](const archive::Ledger& written) mutable {
      manifest.contents = scan::digest_contents(written, metadata);
      return scan::format_manifest(manifest);
    };
    contents.late.push_back({io::join_path(metadata, scan::kManifestName), make_manifest});
    const archive::Artifact named{
        .kind = materials_.artifact.kind, .path = materials_.artifact.path, .wheel = old};
    contents.late.push_back(
        {final_path(sbom),
         [named, &graph = materials_.graph, plan = materials_.plan, provenances = materials_.provenances,
          version = manifest_.rocwheel](const archive::Ledger& written) {
           return make_sbom(named, graph, plan, provenances, written, version);
         }});
    if (materials_.plan.wheel) contents.late.push_back(make_record(*materials_.plan.wheel));
    return contents;
  }

  Gathered gather() {
    record_surroundings();
    return {.members = values_of(members_), .manifest = std::move(manifest_)};
  }

 private:
  void add_files() {
    const plan::Plan& plan = materials_.plan;
    for (const std::string& path : plan.dropped_members) members_.erase(path);
    for (const plan::Binary& binary : plan.binaries) add_binary(binary);
    for (const plan::Data& data : plan.data) add_data(data);
    io::Spool spool;
    for (const auto& [file, gpus] : plan.pruned_files) {
      Member& member = members_.at(file->member);
      member.replace(gpu::prune_code_file(member.content, file->plain, gpus, spool));
    }
    for (const plan::Forwarder& forwarder : plan.forwarders) {
      put_text(forwarder.path, plan::make_forwarder(materials_.graph, forwarder), 0755);
      const scan::Node& node = materials_.graph.nodes[forwarder.node];
      if (has(node.copies, forwarder.path))
        manifest_.merged[final_path(forwarder.path)] = final_path(node.member);
    }
    for (const plan::Launcher& launcher : plan.launchers)
      put_text(launcher.path,
               make_launcher(launcher.program, plan.loader.has_chooser ? plan.loader.module : ""), 0755);
    for (const plan::GeneratedFile& file : plan.generated) put_text(file.path, file.content, 0755);
    if (!plan.loader.module.empty()) add_loader();
  }

  /// A path as it will be once a new version has renamed dist-info and the data folder.
  [[nodiscard]] std::string final_path(const std::string& path) const {
    return materials_.artifact.wheel && materials_.plan.wheel
               ? archive::restated_path(path, *materials_.artifact.wheel, *materials_.plan.wheel)
               : path;
  }

  void put(const std::string& path, const io::SourcePtr& content, unsigned mode, bool cacheable = false) {
    const auto [entry, is_new] =
        members_.try_emplace(path, Member{.path = path, .mode = mode, .cacheable = cacheable});
    entry->second.replace(content);
    if (is_new) manifest_.added.push_back(final_path(path));
  }

  void put_text(const std::string& path, std::string text, unsigned mode = 0644) {
    put(path, io::from_bytes(path, std::move(text)), mode);
  }

  void add_binary(const plan::Binary& binary) {
    const scan::Node& node = materials_.graph.nodes[binary.node];
    const plan::PreparedFile& prepared = materials_.files.at(binary.node);
    io::SourcePtr content = prepared.content;
    if (binary.change != plan::Change{} || (node.is_own() && binary.path != node.member)) {
      scan::Manifest::Edit record;
      content = materials_.edited.apply(content, binary.change, record);
      record.path = final_path(binary.path);
      if (node.is_own()) record.original_path = final_path(node.member);
      manifest_.edits.push_back(std::move(record));
    }
    put(binary.path, content, 0755, !node.is_own());
    for (const std::string& copy : binary.copies) put(copy, content, 0755, !node.is_own());
    if (node.is_own()) return;
    members_.at(binary.path).identity = prepared.fingerprint + io::digest_edits(*content, *prepared.content);
    record_vendored(binary, node);
  }

  void record_vendored(const plan::Binary& binary, const scan::Node& node) {
    const scan::Provenance& from = materials_.provenances.at(binary.node);
    vendored_[binary.node] = manifest_.vendored.size();
    scan::Manifest::Vendored& record = manifest_.vendored.emplace_back(scan::Manifest::Vendored{
        .path = binary.path,
        .name = node.name,
        .origin = from.origin,
        .version = from.version,
        .package = from.package,
        .licence = from.licence,
        .rule = node.decision.rule,
        .fingerprint = materials_.files.at(binary.node).name_seed,
        .place = node.companion_path.empty() ? io::file_name(node.location.path) : node.companion_path,
        .group = node.decision.group,
        .shaken = binary.shaken});
    std::set<std::string> aliases = {node.name};
    materials_.graph.for_each_shipped_edge([&](const scan::Node&, const scan::Edge& edge) {
      if (edge.target == binary.node) aliases.insert(io::file_name(edge.need.name));
    });
    if (node.companion_path.empty()) record.aliases.assign(aliases.begin(), aliases.end());
    for (const auto& [name, text] : from.licence_texts) {
      record.licence_files.push_back(name);
      put(io::join_path(licence_folder(metadata_), name), text, 0644);
    }
  }

  void add_data(const plan::Data& data) {
    put(data.path, data.file->content, data.file->executable ? 0755 : 0644, true);
    if (data.owner && vendored_.contains(*data.owner))
      manifest_.vendored[vendored_.at(*data.owner)].data[data.path] = data.file->path;
  }

  void offer_freezing_hook() {
    const std::string path = io::join_path(metadata_, "entry_points.txt");
    std::string text = members_.contains(path) ? members_.at(path).content->text() : "";
    const std::size_t section = text.find(plan::kFreezingSection);
    const std::string entry =
        fmt::format("\nhook-dirs = {}:list_hook_folders", materials_.plan.loader.support);
    const std::string added =
        section == std::string::npos ? fmt::format("\n{}{}\n", plan::kFreezingSection, entry) : entry;
    if (members_.contains(path)) manifest_.insertions.push_back({final_path(path), added});
    put_text(path,
             text.insert(section == std::string::npos ? text.size() : section + plan::kFreezingSection.size(),
                         added));
  }

  void add_loader() {
    const plan::Loader& loader = materials_.plan.loader;
    // The version in the folder's name may be changed later.
    const std::string record =
        fmt::format("{}-*.dist-info/{}", metadata_.substr(0, metadata_.find('-')), scan::kManifestName);
    put_text(loader.module + ".py", make_loader(loader, materials_.artifact.name(), materials_.graph.release,
                                                manifest_.shaken.empty() ? "" : record));
    for (const auto& [name, text] : materials_.support) put_text(io::join_path(loader.support, name), text);
    manifest_.loader = {loader.module, loader.is_needed, loader.folders, loader.preloads, true};
    if (loader.offers_freezing_hook) offer_freezing_hook();
    for (const std::string& path : loader.packages) {
      std::string source = members_.at(path).content->text();
      const Insertion insertion = plan_import(source, loader.module);
      put_text(path, source.insert(insertion.offset, insertion.text));
      manifest_.insertions.push_back({final_path(path), insertion.text});
    }
    for (const std::string& module : loader.shims) {
      const std::string name = io::file_name(module);
      put_text(io::join_path(io::parent_of(module), name.substr(0, name.find('.')) + "/__init__.py"),
               make_shim(loader.module));
    }
  }

  void record_surroundings() {
    manifest_.rocm.release = io::format_version(materials_.graph.release);
    if (const auto drivers = policy::releases().drivers_for(materials_.graph.release);
        drivers && !materials_.graph.is_windows()) {
      manifest_.rocm = {manifest_.rocm.release, drivers->own, drivers->oldest, drivers->newest};
    }
    for (const plan::External& library : materials_.plan.externals) {
      manifest_.external.push_back({library.name, std::string(to_string(library.decision.action)),
                                    library.decision.rule, library.decision.provider});
    }
  }

  void record_requirements(const archive::Headers& headers) {
    for (const std::string& line : materials_.plan.requirements) {
      if (!has(materials_.plan.already_declared, line)) manifest_.requirements.push_back(line);
    }
    for (const auto& [extra, lines] : materials_.plan.extras) {
      if (!has(headers.get("Provides-Extra"), extra)) manifest_.extras.push_back(extra);
      for (const std::string& line : lines)
        manifest_.requirements.push_back(fmt::format("{}; extra == \"{}\"", line, extra));
    }
  }

  /// Older tools put the files that License-File names beside METADATA. False if one is in neither place.
  bool copy_own_licences(const archive::Headers& headers) {
    const auto old_place = [&](const std::string& name) {
      return io::join_path(metadata_, io::file_name(name));
    };
    Strings names = headers.get("License-File");
    std::erase_if(
        names, [&](const std::string& name) { return members_.contains(metadata_ + "/licenses/" + name); });
    for (const std::string& name : names) {
      if (!members_.contains(old_place(name)) || !io::is_plain_path(name)) return false;
    }
    for (const std::string& name : names)
      put(metadata_ + "/licenses/" + name, members_.at(old_place(name)).content, 0644);
    return true;
  }

  void record_licence_files(const archive::Headers& headers) {
    for (const scan::Manifest::Vendored& library : manifest_.vendored) {
      for (const std::string& name : library.licence_files)
        add_once(manifest_.licence_files, "vendored/" + name);
    }
    const std::string version = io::join(headers.get("Metadata-Version"), "");
    if (manifest_.licence_files.empty() ||
        io::parse_version(version) >= io::parse_version(kLicenceFilesVersion))
      return;
    if (!version.empty() && copy_own_licences(headers)) {
      manifest_.original.metadata_version = version;
    } else {
      manifest_.licence_files.clear();
    }
  }

  MetadataEdit edit_metadata(const archive::Wheel& old) {
    manifest_.original = {old.name.version, old.dist_info, old.name.platforms};
    const archive::Headers headers(members_.at(old.dist_info + "/METADATA").content->text());
    record_requirements(headers);
    record_licence_files(headers);
    return {.added = {{"Requires-Dist", manifest_.requirements},
                      {"Provides-Extra", manifest_.extras},
                      {"License-File", manifest_.licence_files}},
            .metadata_version =
                std::string(manifest_.original.metadata_version.empty() ? "" : kLicenceFilesVersion)};
  }

  const Materials& materials_;
  scan::Manifest manifest_;
  std::string metadata_;
  std::map<std::string, Member> members_;
  std::map<scan::NodeId, std::size_t> vendored_;
};

}  // namespace

archive::Contents assemble_output(const Materials& materials, scan::Manifest manifest) {
  return Assembly(materials, std::move(manifest)).finish();
}

Gathered gather(const Materials& materials, scan::Manifest manifest) {
  return Assembly(materials, std::move(manifest)).gather();
}

}  // namespace rocwheel::repair
