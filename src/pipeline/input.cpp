#include "input.hpp"

#include "pipeline/additions.hpp"
#include "rocwheel/bundle/python.hpp"
#include "scan/architecture.hpp"
#include "wheel_set.hpp"

namespace rocwheel::pipeline {

Input::Input(const std::string& path, const api::RepairRequest& request, gpu::GpuList gpus)
    : artifact_(open_artifact(path, request.inputs)),
      manifest_(bundle::read_manifest(artifact_)),
      inputs_(request.inputs),
      gpus_(std::move(gpus)),
      search_(inputs_.search),
      platform_(request.plan.platform) {
  if (scan::needs_linux_host(artifact_))
    refuse("{}: it is for Linux, and takes its libraries from there. Repair it with rocwheel on Linux", path);
  if (artifact_.kind == archive::Kind::package)
    refuse("{}: a system package can be audited but not repaired. Unpack it, and repair the folder", path);
  if (!artifact_.wheel && (request.auto_extra || !request.runtime_name.empty()))
    refuse("{}: --runtime-name and --auto-extra are for wheels, and this is none. Drop them", path);
  if (artifact_.wheel && !request.plan.archive.empty())
    refuse("{}: a wheel stays a wheel. Drop --archive", path);
  if (!artifact_.wheel && heads_set(manifest_))
    refuse(
        "{}: it was split, and lacks its GPU files. Repair the original, or a folder with this and one "
        "add-on unpacked",
        path);
  if (!inputs_.policy.borrow_from.empty() && !artifact_.wheel)
    refuse("{}: only a wheel can borrow from another distribution. Use --exclude in place of --from", path);
  if (!manifest_) return;
  if (!gpus_.is_automatic && gpus_.entries.empty()) gpus_ = list_split_gpus(manifest_->set);
  has_version_label_ = artifact_.wheel && manifest_->original.version != artifact_.wheel->name.version;
}

bool Input::is_repaired_with(const std::string& settings) const {
  if (!manifest_ || manifest_->settings != settings || heads_set(manifest_)) return false;
  // With --rocm-path the libraries are to be taken afresh, and a folder cannot be copied as one file.
  if (!search_.rocm_path.empty() || artifact_.kind == archive::Kind::folder) return false;
  const archive::Artifact& repaired = before_undo_ ? *before_undo_ : artifact_;
  return manifest_->contents ==
         bundle::digest_contents(repaired.members, repaired.metadata_folder(), search_.jobs);
}

void Input::undo_last_repair() {
  before_undo_ = artifact_;
  if (heads_set(manifest_)) lost_libraries_ = !reunite(artifact_, *manifest_, inputs_, gpus_.choices());
  stash_ = bundle::undo(artifact_, *manifest_);
  if (std::ranges::any_of(manifest_->vendored, &bundle::Manifest::Vendored::shaken))
    io::log_note(artifact_.path +
                 " was shaken, so its libraries are not used again. This machine must have them");
  search_.earlier_release = io::parse_version(manifest_->rocm.release);
  for (const bundle::Manifest::Vendored& library : manifest_->vendored) {
    if (library.group == policy::group::kRocm) append(search_.rocm_names, library.aliases);
  }
}

scan::Graph Input::scan(const policy::Policy& policy) {
  if (!scanner_) {
    if (manifest_) undo_last_repair();
    declarations_ = plan::read_declarations(artifact_, bundle::declares_namespace);
    search_.architecture = choose_architecture(artifact_, policy, platform_);
    scanner_ = std::make_unique<scan::Scanner>(artifact_, search_, &stash_.files);
  }
  return scanner_->survey(policy);
}

const bundle::Stash::Record* Input::earlier_record(const scan::Node& node) const {
  const auto found = stash_.records.find(node.member);
  return node.location.space == scan::Space::stash && found != stash_.records.end() ? &found->second
                                                                                    : nullptr;
}

}  // namespace rocwheel::pipeline
