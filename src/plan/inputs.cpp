// Gathers the values that planning takes.

#include "planning.hpp"
#include "rocwheel/io/path.hpp"

namespace rocwheel::plan {

std::set<scan::NodeId> list_named_by_content(const scan::Graph& graph) {
  std::set<scan::NodeId> files;
  for (scan::NodeId id = 0; id < graph.nodes.size(); ++id) {
    if (!graph.nodes[id].is_vendored() || files.contains(id)) continue;
    for (const scan::NodeId reached :
         graph.closure(id, [&](const scan::Edge& edge) { return graph.ships(edge); }))
      files.insert(reached);
  }
  return files;
}

bool holds_rocm_work(const scan::Graph& graph) {
  const auto is_rocm = [](const scan::Edge& edge) { return edge.decision.is_rocm(); };
  return std::ranges::any_of(graph.included, is_rocm) ||
         std::ranges::any_of(graph.nodes, [&](const scan::Node& node) {
           return node.shipped && (node.binary->device.section || std::ranges::any_of(node.edges, is_rocm));
         });
}

Declarations read_declarations(const archive::Artifact& artifact,
                               const std::function<bool(const archive::Member&)>& declares_namespace) {
  Declarations declarations;
  if (!artifact.wheel) return declarations;
  for (const archive::Member& member : artifact.members) {
    if (member.path == artifact.wheel->dist_info + "/METADATA")
      declarations.requirements = archive::Headers(member.content->text()).get("Requires-Dist");
    if (member.path.ends_with("/__init__.py") && declares_namespace && declares_namespace(member))
      declarations.namespace_inits.insert(member.path);
  }
  return declarations;
}

Plan make_plan(const Inputs& inputs) {
  Prepared files;
  if (inputs.fingerprint) {
    for (const scan::NodeId id : list_named_by_content(inputs.graph))
      files[id] = {.content = inputs.graph.nodes[id].binary->source, .name_seed = inputs.fingerprint(id)};
  }
  const Declarations declarations = read_declarations(inputs.artifact, inputs.declares_namespace);
  const Planning planning{.artifact = inputs.artifact,
                          .declarations = declarations,
                          .graph = inputs.graph,
                          .policy = inputs.policy,
                          .compatibility = inputs.compatibility,
                          .options = inputs.options,
                          .files = files};
  return plan_output(planning, place(planning), {.is_pruned = !inputs.options.gpus.empty()});
}

}  // namespace rocwheel::plan
