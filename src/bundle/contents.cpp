#include "rocwheel/bundle/contents.hpp"

#include "prepare.hpp"
#include "rocwheel/io/hash.hpp"
#include "rocwheel/io/log.hpp"

namespace rocwheel::bundle {

const io::SourcePtr& Contents::of(scan::NodeId id) {
  if (const auto known = contents_.find(id); known != contents_.end()) return known->second;
  const scan::Node& node = graph_.nodes[id];
  const plan::PreparedFile file =
      prepare_file(*node.binary, {.gpus = gpus_, .strip = strip_, .jobs = jobs_}, spool_);
  if (!file.obstacle.empty()) io::log_warning(plan::explain_obstacle(node, file));
  return contents_[id] = file.content;
}

const std::string& Contents::fingerprint(scan::NodeId id) {
  if (!fingerprints_.contains(id)) fingerprints_[id] = io::fingerprint(*of(id), jobs_);
  return fingerprints_.at(id);
}

void Contents::recall_fingerprint(scan::NodeId id, const std::string& fingerprint) {
  if (!fingerprint.empty() && of(id) == graph_.nodes[id].binary->source) recalled_[id] = fingerprint;
}

const std::string& Contents::name_seed(scan::NodeId id) {
  return recalled_.contains(id) ? recalled_.at(id) : fingerprint(id);
}

}  // namespace rocwheel::bundle
