#include "verify/proofs.hpp"

namespace rocwheel::verify {
namespace {

void refuse_shared_files(const std::vector<const archive::Artifact*>& artifacts) {
  std::map<std::string, const archive::Artifact*> owners;
  for (const archive::Artifact* artifact : artifacts) {
    for (const archive::Member& member : artifact->members) {
      if (member.type == archive::Member::Type::folder) continue;
      const archive::Artifact* owner = owners.try_emplace(member.path, artifact).first->second;
      if (owner != artifact) {
        fail("{} and {} both hold {}, so one cannot be installed without breaking the other", owner->path,
             artifact->path, io::printable(member.path));
      }
    }
  }
}

}  // namespace

Installation::Installation(const archive::Artifact& artifact, const policy::Policy& policy,
                           const Options& options, audit::Viewpoint viewpoint)
    : policy_(policy) {
  std::vector all = {&artifact};
  append(all, options.siblings);
  if (all.size() > 1) refuse_shared_files(all);
  if (artifact.kind == archive::Kind::folder && all.size() == 1) {
    root_ = io::real_path(artifact.stored_at);
  } else if (options.level > Level::static_only && !scan::needs_linux_host(artifact)) {
    root_ = scratch_.emplace() / (artifact.wheel ? "lib/python/site-packages" : "unpacked");
  }
  const Proofs* proofs = RememberedProofs::find();
  archive::InflatedFiles* inflated = proofs != nullptr ? proofs->files() : nullptr;
  for (const archive::Artifact* part : all) install(*part, options.scan.jobs, inflated);
  if (inflated != nullptr) inflated->drop_unused();
  whole_ = parts_[0];
  for (std::size_t i = 1; i < parts_.size(); ++i) append(whole_.members, parts_[i].members);
  graph_ = scan::Scanner(whole_, audit::search_as(viewpoint, options.scan)).scan(policy);
}

void Installation::install(const archive::Artifact& artifact, unsigned jobs,
                           archive::InflatedFiles* inflated) {
  if (scratch_ && artifact.kind == archive::Kind::folder) {
    archive::write_folder(root_, {artifact.members}, {});
  } else if (scratch_ && artifact.kind == archive::Kind::binary) {
    io::write_file(io::join_path(root_, artifact.members[0].path), *artifact.members[0].content, 0755);
  } else if (scratch_) {
    parts_.push_back(archive::read_back(artifact, root_, jobs, inflated));
    return;
  }
  parts_.push_back(artifact);
}

}  // namespace rocwheel::verify
