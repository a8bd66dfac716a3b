#include "scan/loader/walk.hpp"

#include "policy/platforms.hpp"
#include "scan/back_ends.hpp"
#include "scan/python/openers.hpp"
#include "scan/rocm/neighbours.hpp"
#include "scan/rocm/release.hpp"

namespace rocwheel::scan {
namespace {

void load_root(Survey& survey, NodeId root, const Location& origin) {
  Node& node = survey.builder.node(root);
  node.is_root = node.is_own();
  Process process(survey);
  process.load(root, origin, nullptr);
  finish_loading(process, 0);
}

void load_each(Survey& survey, const std::vector<NodeId>& roots) {
  for (const NodeId id : roots) load_root(survey, id, folder_of(survey.builder.node(id).location));
}

void load_unvisited(Survey& survey, const std::vector<NodeId>& roots) {
  for (const NodeId id : roots) {
    if (!survey.loaded_anywhere.contains(id)) load_each(survey, {id});
  }
}

/// Modules and programs come first, then the libraries that nothing here needs. The rest may rely on those.
void load_own_binaries(Survey& survey) {
  const Loader& loader = survey.context.loader;
  const std::vector<Node>& nodes = survey.builder.graph().nodes;
  std::set<std::string> needed;
  for (const Node& node : nodes) {
    if (node.is_forwarder()) continue;  // It is only another name for the library that it needs.
    for (const Need& need : node.binary->needs) needed.insert(loader.fold(need.name));
  }
  std::vector<NodeId> entry_points, needed_by_nothing, all;
  for (const Node& node : nodes) {
    if (!node.module.empty() || node.binary->is_program) entry_points.push_back(node.id);
    if (!node.is_forwarder() && !needed.contains(loader.fold(node.name)) &&
        !needed.contains(node.binary->soname))
      needed_by_nothing.push_back(node.id);
    all.push_back(node.id);
  }
  load_each(survey, entry_points);
  load_unvisited(survey, needed_by_nothing);
  load_unvisited(survey, all);
}

void find_interpreter_libraries(Survey& survey) {
  Graph& graph = survey.builder.graph();
  if (!survey.context.inventory.has_python || graph.libc != "glibc" || graph.nodes.empty()) return;
  const Binary interpreter;
  const Loaded requester{.binary = &interpreter};
  for (const std::string& name : policy::platforms().interpreter_needs) {
    Edge edge{.need = {name}, .decision = survey.builder.decide(name)};
    if (const std::optional<Found> found = survey.finder.find(requester, edge))
      graph.interpreter_libraries->push_back(found->binary);
  }
  if (graph.interpreter_libraries->empty()) graph.interpreter_libraries.reset();
}

/// Whether `asker` works without `library` on a GPU that the latter has no code for.
bool can_do_without(const Node& asker, const Node& library) {
  return asker.decision.library != nullptr && library.decision.library != nullptr &&
         has(asker.decision.library->can_do_without, library.decision.library->key);
}

void mark_dispensable(Graph& graph) {
  std::set<NodeId> spared, needed;
  for (const Node& node : graph.nodes) {
    for (const Edge& edge : node.edges) {
      if (edge.target && !node.is_forwarder())
        (can_do_without(node, graph.nodes[*edge.target]) ? spared : needed).insert(*edge.target);
    }
  }
  for (const Edge& edge : graph.included) {
    if (edge.target) needed.insert(*edge.target);
  }
  for (const NodeId id : spared) graph.nodes[id].dispensable = !needed.contains(id);
  for (Node& node : graph.nodes) {
    if (node.decision.library != nullptr && node.decision.library->only_some_gpus) node.dispensable = true;
  }
}

void leave_out_data(const policy::Policy& policy, std::vector<DataSet>& sets) {
  const auto is_left_out = [&](const DataFile& file) {
    return io::matches_any(policy.excluded_data, file.path) ||
           io::matches_any(policy.excluded_data, "/" + file.path) ||
           io::matches_any(policy.excluded_data, io::file_name(file.path));
  };
  for (DataSet& set : sets) {
    if (std::erase_if(set.files, is_left_out) == 0 || !set.files.empty()) continue;
    set.searched = {"its folder, all of which exclude_data leaves out"};
    set.may_be_absent = set.may_be_absent || set.fallback;
  }
}

void find_all_data(const ScanContext& context, Graph& graph) {
  for (Node& node : graph.nodes) {
    if (!node.is_forwarder() && (node.is_own() || node.decision.action == policy::Action::vendor))
      node.data = find_data(context.tree, node, release_of(context.options, graph, node));
  }
}

}  // namespace

void finish_loading(Process& process, std::size_t first) {
  std::size_t linked = first;
  for (std::size_t started = first; started < process.files().size(); ++started) {
    // Everything that is linked is loaded before any code runs that could open more.
    while (linked < process.files().size()) process.link(process.files()[linked++]);
    const Loaded& file = process.files()[started];
    follow_dlopens(process, file);
    follow_mentions(process, file);
    for (const auto& [program, origin] : follow_companions(process, file)) {
      if (!process.survey().loaded_anywhere.contains(program)) load_root(process.survey(), program, origin);
    }
  }
}

Graph walk(const ScanContext& context) {
  Survey survey{context, Finder(context), GraphBuilder(context)};
  find_back_ends(context, survey.builder.graph());
  load_own_binaries(survey);
  std::vector<DataSet> added;
  if (!context.options.sealed) {
    follow_includes(survey);
    added = find_added_data(context.tree.host(), context.policy);
    leave_out_data(context.policy, added);
    follow_added_binaries(survey, added);
  }
  find_interpreter_libraries(survey);
  Graph graph = std::move(survey.builder.graph());
  settle_release(context, graph);
  mark_dispensable(graph);
  find_loose_code(context, graph);
  find_openers(context, graph);
  if (context.policy.use_catalogue) {
    find_all_data(context, graph);
    find_headers(context, graph);
  }
  for (Node& node : graph.nodes) {
    if (!node.is_own()) leave_out_data(context.policy, node.data);
  }
  graph.added_data = std::move(added);
  return graph;
}

}  // namespace rocwheel::scan
