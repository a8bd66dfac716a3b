#include "repair/original.hpp"

#include "io/log.hpp"
#include "io/system.hpp"

namespace rocwheel::repair {

namespace {

bool opens_libraries(const archive::Member& member) {
  if (!member.path.ends_with(".py")) return false;
  const std::string source = member.content->text();
  return io::contains(source, "ctypes") || io::contains(source, "cffi");
}

/// The platform of a wheel that has no binary, and opens the included libraries with ctypes or cffi. Else "".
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

}  // namespace

scan::Options search_for(const api::RepairRequest& request) {
  scan::Options search{request.inputs.search};
  const policy::PlatformTag tag = policy::parse_platform_tag(request.plan.platform);
  if (tag.family == "manylinux" && tag.version.size() == 2) search.tag = tag.version[1];
  return search;
}

Original::Original(const std::string& path, const api::RepairRequest& request, gpu::GpuList gpus,
                   Rejoin rejoin)
    : artifact_(archive::open_artifact(path, request.inputs.search.limits)),
      manifest_(scan::read_manifest(artifact_)),
      request_(request),
      gpus_(std::move(gpus)),
      search_(search_for(request)),
      rejoin_(rejoin) {
  if (scan::needs_linux_host(artifact_))
    refuse("{}: it is for Linux, and takes its libraries from there. Repair it with rocwheel on Linux", path);
  if (artifact_.kind == archive::Kind::package)
    refuse("{}: a system package can be audited but not repaired. Unpack it, and repair the folder", path);
  if (!artifact_.wheel && (request.auto_extra || !request.runtime_name.empty()))
    refuse("{}: --runtime-name and --auto-extra are for wheels, and this is none. Drop them", path);
  if (artifact_.wheel && !request.plan.archive.empty())
    refuse("{}: a wheel stays a wheel. Drop --archive", path);
  if (!artifact_.wheel && scan::heads_set(manifest_))
    refuse(
        "{}: it was split, and lacks its GPU files. Repair the original, or a folder with this and one "
        "add-on unpacked",
        path);
  if (!request.inputs.policy.borrow_from.empty() && !artifact_.wheel)
    refuse("{}: only a wheel can borrow from another distribution. Use --exclude in place of --from", path);
  if (!manifest_) return;
  if (!gpus_.is_automatic && gpus_.entries.empty()) gpus_ = scan::list_split_gpus(manifest_->set);
  has_version_label_ = artifact_.wheel && manifest_->original.version != artifact_.wheel->name.version;
}

bool Original::is_repaired_with(const std::string& settings) const {
  if (!manifest_ || manifest_->settings != settings || scan::heads_set(manifest_)) return false;
  // With --rocm-path the libraries are to be taken afresh, and a folder cannot be copied as one file.
  if (!search_.rocm_path.empty() || artifact_.kind == archive::Kind::folder) return false;
  const archive::Artifact& repaired = before_undo_ ? *before_undo_ : artifact_;
  return manifest_->contents ==
         scan::digest_contents(repaired.members, repaired.metadata_folder(), search_.jobs);
}

void Original::undo_last_repair() {
  before_undo_ = artifact_;
  if (scan::heads_set(manifest_))
    lost_libraries_ = !rejoin_(artifact_, *manifest_, request_.inputs, gpus_.choices());
  stash_ = undo(artifact_, *manifest_);
  if (scan::was_shaken(*manifest_))
    io::log_note(artifact_.path +
                 " was shaken, so its libraries are not used again. This machine must have them");
  search_.earlier_release = io::parse_version(manifest_->rocm.release);
  for (const scan::Manifest::Vendored& library : manifest_->vendored) {
    if (library.group == policy::group::kRocm) append(search_.rocm_names, library.aliases);
  }
}

scan::Graph Original::scan(const policy::Policy& policy) {
  if (!scanner_) {
    if (manifest_) undo_last_repair();
    declarations_ = plan::read_declarations(artifact_);
    search_.architecture = choose_architecture(artifact_, policy, request_.plan.platform);
    scanner_ = std::make_unique<scan::Scanner>(artifact_, search_, &stash_.files);
  }
  return scanner_->survey(policy);
}

const Stash::Record* Original::earlier_record(const scan::Node& node) const {
  const auto found = stash_.records.find(node.member);
  return node.location.space == scan::Space::stash && found != stash_.records.end() ? &found->second
                                                                                    : nullptr;
}

}  // namespace rocwheel::repair
