#include "scan/graph.hpp"

#include "policy/platforms.hpp"

namespace rocwheel::scan {

std::string_view to_string(SearchRule rule) {
  switch (rule) {
    case SearchRule::none:
      return "";
    case SearchRule::already_loaded:
      return "already loaded";
    case SearchRule::explicit_path:
      return "its path";
    case SearchRule::rpath:
      return "RPATH";
    case SearchRule::inherited_rpath:
      return "inherited RPATH";
    case SearchRule::library_path:
      return "LD_LIBRARY_PATH";
    case SearchRule::runpath:
      return "RUNPATH";
    case SearchRule::loader_cache:
      return "ld.so.cache";
    case SearchRule::default_folder:
      return "default folder";
    case SearchRule::module_folder:
      return "beside its module";
    case SearchRule::program_path:
      return "PATH";
    case SearchRule::added_path:
      return "--add-path";
    case SearchRule::only_paths:
      return "--ldpaths";
    case SearchRule::rocm_path:
      return "--rocm-path";
    case SearchRule::rocm_from_environment:
      return "ROCm from the environment";
    case SearchRule::rocm_in_usual_place:
      return "ROCm in a usual place";
    case SearchRule::earlier_repair:
      return "earlier repair";
    case SearchRule::beside_requester:
      return "beside the file that needs it";
    case SearchRule::beside_library:
      return "beside its library";
    case SearchRule::in_artifact:
      return "in the artifact";
    case SearchRule::installed_distribution:
      return "an installed distribution";
  }
  return "";
}

bool Graph::ships(const Edge& edge) const {
  const Node* target = target_of(edge);
  return target != nullptr && target->shipped && edge.decision.action != policy::Action::drop &&
         (target->is_own() || edge.decision.action == policy::Action::vendor);
}

bool Graph::links_vendored(const Node& node) const {
  return std::ranges::any_of(node.edges,
                             [&](const Edge& edge) { return ships(edge) && !target_of(edge)->is_own(); });
}

std::string Graph::outside_name(const Edge& edge) const {
  if (!is_build_path(edge.need.name)) return edge.need.name;
  return edge.target ? target_of(edge)->usual_name() : io::file_name(edge.need.name);
}

void Graph::for_each_shipped_edge(const std::function<void(const Node&, const Edge&)>& visit) const {
  for (const Node& node : nodes) {
    if (!node.shipped) continue;
    for (const Edge& edge : node.edges) visit(node, edge);
  }
}

bool Graph::has_shipped_edge(const std::function<bool(const Edge&)>& test) const {
  const auto has_one = [&](const Node& node) {
    return node.shipped && std::ranges::any_of(node.edges, test);
  };
  return std::ranges::any_of(nodes, has_one);
}

std::vector<NodeId> Graph::closure(NodeId start, const std::function<bool(const Edge&)>& follow) const {
  std::vector<NodeId> order;
  std::set<NodeId> seen = {start};
  std::vector<std::pair<NodeId, std::size_t>> stack = {{start, 0}};
  while (!stack.empty()) {
    auto& [node, next] = stack.back();
    if (next == nodes[node].edges.size()) {
      order.push_back(node);
      stack.pop_back();
    } else if (const Edge& edge = nodes[node].edges[next++];
               edge.target && follow(edge) && seen.insert(*edge.target).second) {
      stack.emplace_back(*edge.target, 0);
    }
  }
  return order;
}

std::set<NodeId> Graph::reach(std::vector<NodeId> starts,
                              const std::function<bool(const Edge&)>& follow) const {
  std::set<NodeId> seen(starts.begin(), starts.end());
  for (std::size_t next = 0; next < starts.size(); ++next) {
    for (const Edge& edge : nodes[starts[next]].edges) {
      if (edge.target && follow(edge) && seen.insert(*edge.target).second) starts.push_back(*edge.target);
    }
  }
  return seen;
}

std::vector<unsigned> majors_of(const policy::Library& library, const std::string& name) {
  const std::size_t at = policy::is_windows_name(name) ? name.rfind('_') : name.find(".so.");
  if (at == std::string::npos) return {};
  const io::Version version = io::parse_version(name.substr(at + (name[at] == '_' ? 1 : 4)));
  return version.empty() || !library.majors.contains(version[0]) ? std::vector<unsigned>{}
                                                                 : library.majors.at(version[0]);
}

std::set<NodeId> list_shipped(const Graph& graph) {
  std::vector<NodeId> starts = graph.ids_where(&Node::is_own);
  for (const Edge& edge : graph.included) {
    if (edge.target) starts.push_back(*edge.target);
  }
  return graph.reach(std::move(starts),
                     [](const Edge& edge) { return edge.decision.action == policy::Action::vendor; });
}

Graph select(Graph graph) {
  const std::set<NodeId> shipped = list_shipped(graph);
  for (Node& node : graph.nodes) {
    node.shipped = shipped.contains(node.id);
    if (!node.shipped) node.data.clear();  // Data goes where its library goes.
  }
  return graph;
}

std::string find_standard_loader(const Graph& graph, const policy::Policy& policy, const Binary& program) {
  const policy::Platforms& facts = policy::platforms();
  const auto paths = facts.standard_loaders.find(program.libc);
  if (program.interpreter.empty() || paths == facts.standard_loaders.end()) return "";
  const std::string name = io::file_name(program.interpreter);
  // Android's C library has the same name as musl's.
  if (program.libc != "glibc" && !io::matches_any(facts.loaders, name)) return "";
  const auto is_it = [&](const auto& standard) { return standard.second == program.interpreter; };
  const auto ships_it = [&](const Node& node) { return node.is_own() && node.name == name; };
  if (std::ranges::any_of(paths->second, is_it) || std::ranges::any_of(graph.nodes, ships_it) ||
      has(policy.keep_search_paths, io::parent_of(program.interpreter)))
    return "";
  const auto standard = paths->second.find(program.architecture);
  return standard == paths->second.end() ? "" : standard->second;
}

bool has_all_to_vendor(const Graph& graph) {
  return !graph.has_shipped_edge([](const Edge& edge) {
    return !edge.target && edge.required && edge.decision.action == policy::Action::vendor;
  });
}

bool uses_rocm(const Graph& graph, const policy::Policy& policy) {
  const auto is_rocm = [&](const Edge& edge) {
    return edge.decision.is_rocm() || policy.is_rocm(edge.need.name);
  };
  return std::ranges::any_of(graph.included, is_rocm) ||
         std::ranges::any_of(graph.nodes, [&](const Node& node) {
           return node.shipped && (node.binary->device.section || !node.embedded_code.empty() ||
                                   std::ranges::any_of(node.edges, is_rocm));
         });
}

bool may_use_rocm(const Graph& graph, const policy::Policy& policy) {
  return uses_rocm(graph, policy) ||
         std::ranges::any_of(graph.nodes, [](const Node& node) { return !node.mentions.empty(); });
}

}  // namespace rocwheel::scan
