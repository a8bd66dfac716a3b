#include "verify/proofs.hpp"

#include <set>

#include "io/hash.hpp"

namespace rocwheel::verify {
namespace {

/// Everything that could bear on ROCm: all files but the metadata, and the binaries that ROCm does not use.
std::string identify_rocm(const InstalledArtifact& installed) {
  const scan::Graph& graph = installed.graph;
  std::set<std::string> unused = {installed.loader.module + ".py"};
  for (const scan::Node& node : graph.nodes) unused.insert(node.member);
  Strings facts = {installed.policy.name};
  for (const scan::Node& node : installed.nodes()) {
    if (!installed.is_vendors(node)) continue;
    for (const scan::NodeId id : graph.closure(node.id, [](const scan::Edge&) { return true; })) {
      unused.erase(graph.nodes[id].member);
      facts.push_back(graph.nodes[id].location.path);
    }
  }
  for (const archive::Member& member : installed.artifact.members) {
    if (member.type == archive::Member::Type::file && !unused.contains(member.path) &&
        !io::contains(member.path, ".dist-info/"))
      facts.push_back(member.path + "=" + member.content->sha256());
  }
  for (const auto& [name, value] : installed.options.variables) facts.push_back(io::join({name, value}, "="));
  std::ranges::sort(facts);
  return io::sha256(io::join(facts, "\n"));
}

}  // namespace

Proofs::Trial::Trial(const InstalledArtifact& installed, const std::string& what) {
  // Only a wheel's files were hashed as they were unpacked.
  if (installed.artifact.wheel) proofs_ = RememberedProofs::find();
  if (proofs_ == nullptr) return;
  key_ = identify_rocm(installed) + what;
  artifact_ = io::file_name(installed.artifact.path);
  const std::scoped_lock lock(proofs_->mutex_);
  if (proofs_->passes_.contains(key_)) passed_for_ = proofs_->passes_.at(key_);
}

void Proofs::Trial::record_pass() const {
  if (proofs_ == nullptr) return;
  const std::scoped_lock lock(proofs_->mutex_);
  proofs_->passes_.emplace(key_, artifact_);
}

}  // namespace rocwheel::verify
