#include "walk.hpp"

#include "neighbours.hpp"
#include "rocwheel/io/files.hpp"
#include "rocwheel/io/interrupt.hpp"
#include "rocwheel/io/path.hpp"

namespace rocwheel::scan {

using policy::Action;

Walk::Walk(Tree& tree, const Inventory& inventory, const Loader& loader, Finder& finder,
           const Options& options, const policy::Policy& policy, std::vector<Install> installs)
    : tree_(tree),
      inventory_(inventory),
      loader_(loader),
      finder_(finder),
      options_(options),
      policy_(policy),
      installs_(std::move(installs)),
      graph_(inventory.graph) {}

Graph Walk::run() {
  for (const OwnBinary& own : inventory_.binaries) {
    if (own.copy_of && policy_.merge_duplicates) continue;
    const NodeId id = node_for({own.location, own.location, own.binary}, io::file_name(own.location.path));
    graph_.nodes[id].module = own.module;
    // A binding is often named after the library that it wraps.
    if (!own.module.empty()) graph_.nodes[id].decision.library = nullptr;
  }
  for (const OwnBinary& own : inventory_.binaries) {
    if (!own.copy_of || !policy_.merge_duplicates) continue;
    const NodeId id = ids_[own.location] = ids_.at(*own.copy_of);
    graph_.nodes[id].copies.push_back(tree_.member_at(own.location)->path);
  }
  // Modules and programs come first, then libraries that nothing here needs. The rest may rely on those.
  const std::size_t own_count = graph_.nodes.size();
  std::set<std::string> needed;
  for (const Node& node : graph_.nodes) {
    for (const Need& need : node.binary->needs) needed.insert(loader_.fold(need.name));
  }
  for (int round = 0; round < 3; ++round) {
    for (NodeId id = 0; id < own_count; ++id) {
      const Node& node = graph_.nodes[id];
      const bool entry = !node.module.empty() || node.binary->is_program;
      const bool unneeded =
          !needed.contains(loader_.fold(node.name)) && !needed.contains(node.binary->soname);
      if (round == 0 ? entry : !visited_.contains(id) && (round == 2 || unneeded))
        load_root(id, folder_of(node.location));
    }
  }
  follow_includes();
  settle_release();
  mark_shipped();
  for (Node& node : graph_.nodes) {
    if (node.shipped && policy_.use_catalogue) node.data = find_data(tree_, node, release_of(node));
  }
  return std::move(graph_);
}

std::optional<Install> Walk::install_of(const Location& location) {
  if (location.space != Space::host) return std::nullopt;
  const auto [entry, is_new] = install_by_folder_.try_emplace(io::parent_of(location.path));
  if (!is_new) return entry->second;
  for (const Install& install : installs_) {
    for (const std::string& folder : install.library_folders) {
      if (io::real_path(folder) == entry->first) return entry->second = install;
    }
  }
  return entry->second = install_holding(location.path);
}

policy::Decision Walk::decide(const std::string& name, const Node* found) const {
  policy::Subject subject{.name = name, .system = loader_.is_system(io::file_name(name))};
  if (found != nullptr && found->location.space == Space::host) {
    subject.path = found->location.path;
    subject.in_rocm_tree = found->install && found->install->is_dedicated();
  }
  subject.in_rocm_tree = subject.in_rocm_tree || has(options_.rocm_names, name);
  return policy_.decide(subject);
}

NodeId Walk::node_for(const Found& found, const std::string& name) {
  const auto [entry, is_new] = ids_.try_emplace(found.real, graph_.nodes.size());
  if (!is_new) return entry->second;
  Node node{.location = found.real,
            .name = io::file_name(name),
            .binary = found.binary,
            .install = install_of(found.real)};
  if (const archive::Member* member = tree_.member_at(found.real)) node.member = member->path;
  node.decision = decide(node.name, &node);
  graph_.nodes.push_back(std::move(node));
  return entry->second;
}

void Walk::load_root(NodeId root, const Location& origin) {
  graph_.nodes[root].is_root = graph_.nodes[root].is_own();
  Process process;
  load(process, root, origin, nullptr);
  finish_loading(process, 0);
}

const Loaded& Walk::load(Process& process, NodeId node, const Location& origin, const Loaded* parent) {
  const auto [entry, is_new] = process.by_node.try_emplace(node);
  if (!is_new) return *entry->second;
  const Binary& binary = *graph_.nodes[node].binary;
  entry->second = &process.files.emplace_back(
      Loaded{node, &binary, origin, parent, parent == nullptr ? 0 : parent->depth + 1});
  options_.limits.check_depth(binary.source->name(), entry->second->depth);
  if (!binary.soname.empty()) process.by_name.emplace(binary.soname, entry->second);
  if (binary.format == Format::pe)
    process.by_name.emplace(loader_.fold(graph_.nodes[node].name), entry->second);
  visited_.insert(node);
  return *entry->second;
}

void Walk::finish_loading(Process& process, std::size_t from) {
  // Everything that is linked is loaded before any code runs that could open more.
  for (std::size_t linked = from, opened = from; opened < process.files.size();) {
    const Loaded& file = process.files[linked < process.files.size() ? linked : opened];
    if (linked < process.files.size()) {
      ++linked;
      for (const Need& need : file.binary->needs)
        record(file.node, resolve(process, file, {need, {}, !need.optional}));
    } else {
      ++opened;
      follow_dlopens(process, file);
      follow_mentions(process, file);
      follow_companions(process, file);
    }
  }
}

Edge Walk::resolve(Process& process, const Loaded& requester, Edge edge) {
  io::throw_if_interrupted();
  options_.limits.check_graph(requester.binary->source->name(), ++edges_);
  const std::string name = edge.need.name;
  edge.decision = decide(name, nullptr);
  const bool hidden = edge.need.link == Link::dlopen;
  const bool foreign_to_wheel =
      edge.decision.group == policy::group::kHost || edge.decision.action == Action::system;
  // What a library may open from the user's machine is not ours to follow, and nor are Windows' own DLLs.
  if (foreign_to_wheel && (hidden || (graph_.format == Format::pe && edge.decision.action == Action::system)))
    return edge;

  const auto known = process.by_name.find(loader_.fold(name));
  const Loaded* target = known == process.by_name.end() ? nullptr : known->second;
  // A second name for a loaded library must reach that same file, whatever the host has under the name.
  for (auto file = process.files.begin();
       hidden && !options_.sealed && target == nullptr && file != process.files.end(); ++file) {
    if (name.ends_with(".so") && policy::stem_of(graph_.nodes[file->node].name) == policy::stem_of(name))
      target = &*file;
  }
  if (target != nullptr) {
    edge.how = "already loaded";
  } else {
    // The name without a version is a link that only a development package installs. The first place that
    // has the library decides, with or without that link.
    Strings names = hidden && !options_.sealed && name.ends_with(".so")
                        ? finder_.match(requester, name + "*", edge.decision)
                        : Strings{};
    std::erase_if(names, [&](const std::string& other) {
      return other != name && !io::matches_glob(name + ".[0-9]*", other);
    });
    std::ranges::sort(names);
    add_once(names, name);
    std::optional<Found> found;
    for (auto next = names.begin(); next != names.end() && !found; ++next) {
      edge.need.name = *next;
      found = finder_.find(requester, edge);
    }
    edge.need.name = name;
    if (!found) return edge;
    const NodeId id =
        node_for(*found, hidden && !found->binary->soname.empty() ? found->binary->soname : name);
    target = &load(process, id, folder_of(found->path), &requester);
    process.by_name.emplace(loader_.fold(name), target);
  }
  edge.target = target->node;
  const Node& node = graph_.nodes[target->node];
  edge.decision = hidden || edge.need.link == Link::included ? node.decision : decide(name, &node);
  return edge;
}

void Walk::record(NodeId node, Edge edge) {
  std::vector<Edge>& edges = graph_.nodes[node].edges;
  // A link to a name serves for opening it too, unless the link is going to be renamed.
  const bool renamed = edge.target && !graph_.nodes[*edge.target].is_own() &&
                       edge.decision.action == Action::vendor && edge.decision.naming != policy::Naming::keep;
  const auto old = std::ranges::find_if(edges, [&](const Edge& other) {
    return other.need.name == edge.need.name &&
           (other.need.link == edge.need.link || (edge.need.link == Link::dlopen && !renamed));
  });
  if (old == edges.end()) {
    edges.push_back(std::move(edge));
  } else if (options_.sealed ? old->target && !edge.target && edge.decision.action == Action::vendor
                             : !old->target && edge.target) {
    // A finished artifact must work from every root. One to be repaired need only tell us what it meant.
    *old = std::move(edge);
  } else if (old->target && edge.target && old->target != edge.target) {
    old->rival = describe(graph_.nodes[*edge.target].location);
  }
}

void Walk::mark_shipped() {
  std::vector<NodeId> pending;
  const auto ship = [&](NodeId id) {
    if (!std::exchange(graph_.nodes[id].shipped, true)) pending.push_back(id);
  };
  for (NodeId id = 0; id < graph_.nodes.size(); ++id) {
    if (graph_.nodes[id].is_own()) ship(id);
  }
  for (const Edge& edge : graph_.included) {
    if (edge.target) ship(*edge.target);
  }
  while (!pending.empty()) {
    const NodeId id = pending.back();
    pending.pop_back();
    for (const Edge& edge : graph_.nodes[id].edges) {
      if (edge.target && edge.decision.action == Action::vendor) ship(*edge.target);
    }
  }
}

}  // namespace rocwheel::scan
