#include "scan/loader/graph_builder.hpp"

#include "policy/releases.hpp"

namespace rocwheel::scan {

GraphBuilder::GraphBuilder(const ScanContext& context) : context_(context), graph_(context.inventory.graph) {
  add_own_binaries();
  for (const Node& own : graph_.nodes) {
    const policy::Library* library = own.decision.library;
    if (!graph_.lender && library != nullptr && has(library->lends_beside, own.name) &&
        io::is_within("", own.location.path) && io::contains(own.location.path, "/"))
      graph_.lender = own.id;
  }
  decisions_.clear();  // They were made without knowing that.
}

void GraphBuilder::add_own_binaries() {
  const auto is_merged = [&](const OwnBinary& own) {
    return own.copy_of && context_.policy.merge_duplicates;
  };
  for (const OwnBinary& own : context_.inventory.binaries) {
    if (is_merged(own)) continue;
    Node& added = node(node_for({own.location, own.location, own.binary}, io::file_name(own.location.path)));
    added.module = own.module;
    // A binding is often named after the library that it wraps.
    if (!own.module.empty()) added.decision = {.group = std::string(policy::group::kThirdParty)};
  }
  for (const OwnBinary& own : context_.inventory.binaries) {
    if (!is_merged(own)) continue;
    const NodeId id = ids_[own.location] = ids_.at(*own.copy_of);
    node(id).copies.push_back(context_.tree.member_at(own.location)->path);
  }
}

std::optional<Install> GraphBuilder::install_of(const Location& location) {
  if (location.space != Space::host) return std::nullopt;
  const auto [entry, is_new] = install_by_folder_.try_emplace(io::parent_of(location.path));
  if (!is_new) return entry->second;
  const Host& host = context_.tree.host();
  for (const Install& install : context_.installs) {
    for (const std::string& folder : install.library_folders) {
      if (host.real_path(folder) == entry->first) return entry->second = install;
    }
  }
  return entry->second = install_holding(host, location.path);
}

const policy::Decision& GraphBuilder::decide(const std::string& name, std::optional<NodeId> found) {
  if (found && node(*found).location.space != Space::host) found.reset();
  const auto [entry, is_new] = decisions_.try_emplace({name, found});
  if (!is_new) return entry->second;
  policy::LibraryQuery subject{.name = name,
                               .system = context_.loader.is_system(io::file_name(name)),
                               .in_rocm_tree = has(context_.options.rocm_names, name),
                               .release = context_.release,
                               .lender = graph_.lender ? node(*graph_.lender).decision.library : nullptr};
  if (found) {
    const Node& file = node(*found);
    subject.path = file.location.path;
    if (file.install && file.install->is_dedicated()) subject.in_rocm_tree = true;
  }
  return entry->second = context_.policy.decide(subject);
}

unsigned GraphBuilder::hip_major_of(const std::string& name, const Binary& binary) const {
  Strings names = {name};
  for (const Need& need : binary.needs) names.push_back(need.name);
  for (const std::string& each : names) {
    const policy::Library* library = context_.policy.find_library(each);
    const std::vector<unsigned> majors =
        library != nullptr ? majors_of(*library, each) : std::vector<unsigned>{};
    if (majors.size() == 1) return majors[0];
  }
  return 0;
}

unsigned GraphBuilder::linked_hip_major() {
  for (; linked_hip_major_ == 0 && nodes_asked_ < graph_.nodes.size(); ++nodes_asked_) {
    const Node& asked = graph_.nodes[nodes_asked_];
    if (asked.decision.cause != policy::Cause::host_driver)
      linked_hip_major_ = hip_major_of("", *asked.binary);
  }
  return linked_hip_major_;
}

unsigned GraphBuilder::wanted_hip_major(const Location& file) {
  if (const unsigned linked = linked_hip_major(); linked != 0) return linked;
  const std::optional<Install> install = install_of(file);
  const bool has_one_release = install && install->layout != "system" && !install->release.empty();
  return has_one_release ? policy::releases().hip_major_of(install->release) : 0;
}

void GraphBuilder::choose_release(Node& node) {
  const unsigned own = hip_major_of(node.name, *node.binary);
  const unsigned major = own != 0 ? own : linked_hip_major();
  Install& install = *node.install;
  if (major == 0 || install.release.empty() || policy::releases().hip_major_of(install.release) == major)
    return;
  const auto [entry, is_new] = releases_.try_emplace({install.root, major});
  if (is_new) entry->second = read_release(context_.tree.host(), install, major);
  // A library whose major the install lacks keeps the install's release, and is then found not to fit.
  if (!entry->second.empty()) install.release = entry->second;
}

NodeId GraphBuilder::node_for(const Found& found, const std::string& name) {
  const auto [entry, is_new] = ids_.try_emplace(found.real, graph_.nodes.size());
  if (!is_new) return entry->second;
  Node& added = graph_.nodes.emplace_back(Node{.id = graph_.nodes.size(),
                                               .location = found.real,
                                               .name = io::file_name(name),
                                               .binary = found.binary,
                                               .install = install_of(found.real)});
  if (const archive::Member* member = context_.tree.member_at(found.real)) added.member = member->path;
  added.decision = decide(added.name, entry->second);
  if (added.install && added.install->layout == "system" && added.decision.library != nullptr)
    choose_release(added);
  return entry->second;
}

bool GraphBuilder::supersedes(const Edge& later, const Edge& earlier) const {
  // A finished artifact must work from every root. For any other, one is enough to tell what was meant.
  if (context_.options.sealed)
    return earlier.target && !later.target && later.decision.action == policy::Action::vendor;
  return later.target && !earlier.target;
}

void GraphBuilder::record(NodeId node, Edge edge) {
  std::vector<Edge>& edges = graph_.nodes[node].edges;
  // A link to a name serves for opening it too, unless the link is going to be renamed.
  const bool renamed = edge.target && !graph_.nodes[*edge.target].is_own() &&
                       edge.decision.action == policy::Action::vendor &&
                       edge.decision.naming != policy::Naming::keep;
  const bool any_link_serves = edge.need.link == Link::dlopen && !renamed;
  const auto earlier = std::ranges::find_if(edges, [&](const Edge& other) {
    return other.need.name == edge.need.name && (other.need.link == edge.need.link || any_link_serves);
  });
  if (earlier == edges.end()) {
    edges.push_back(std::move(edge));
  } else if (supersedes(edge, *earlier)) {
    *earlier = std::move(edge);
  } else if (earlier->target && edge.target && earlier->target != edge.target) {
    earlier->rival = describe(graph_.nodes[*edge.target].location);
  }
}

}  // namespace rocwheel::scan
