#include "repair/plan/plan.hpp"

#include "repair/plan/steps.hpp"

namespace rocwheel::plan {
namespace {

void note_preparation(const Planning& planning, Plan& plan) {
  for (Binary& binary : plan.binaries) {
    const auto prepared = planning.files.find(binary.node);
    if (prepared == planning.files.end()) continue;
    const PreparedFile& file = prepared->second;
    binary.stripped = file.stripped;
    binary.shaken = file.shaken;
    if (file.pruned) binary.pruned_size = file.content->size();
    const scan::Node& node = planning.graph.nodes[binary.node];
    if (!file.obstacle.empty())
      plan.warnings.push_back(fmt::format("{} is left whole, because pruning it cannot be proved safe: {}",
                                          node.label(), file.obstacle));
    if (node.binary->is_signed && (binary.change != Change{} || file.content != node.binary->source))
      plan.warnings.push_back(
          node.label() +
          " was changed, so its signature no longer held and was removed. Sign the output again");
  }
}

/// Whether an __init__.py declares a pkgutil or pkg_resources namespace.
bool declares_namespace(const archive::Member& member) {
  const std::string text = member.content->peek(0, 2 * io::kKiB);
  return text.size() < 2 * io::kKiB &&
         (io::contains(text, "extend_path(") || io::contains(text, "declare_namespace("));
}

void check_paths(const Planning& planning, const Plan& plan) {
  std::map<std::string, std::string> sources;
  for (const archive::Member& member : planning.artifact.members) {
    if (member.type != archive::Member::Type::folder)
      sources[io::lower(planning.artifact.installed_path(member.path))] = "the member " + member.path;
  }
  Strings clashes;
  bool involves_addition = false;
  const auto claim = [&](const std::string& path, const std::string& source, bool is_added = false) {
    const std::size_t earlier = clashes.size();
    if (!io::is_plain_path(path)) {
      clashes.push_back(fmt::format("{} would be written to \"{}\", which is not a safe path", source, path));
    } else if (const auto [other, is_new] =
                   sources.emplace(io::lower(planning.artifact.installed_path(path)), source);
               !is_new) {
      clashes.push_back(fmt::format("{} and {} would both be {}", other->second, source, path));
    }
    involves_addition = involves_addition || (is_added && clashes.size() != earlier);
  };
  for (const Binary& binary : plan.binaries) {
    const scan::Node& node = planning.graph.nodes[binary.node];
    if (binary.path != node.member || !node.is_own())
      claim(binary.path, node.location.path, !node.destinations.empty());
    for (const std::string& copy : binary.copies) claim(copy, node.location.path);
  }
  for (const Forwarder& forwarder : plan.forwarders) {
    if (!has(planning.graph.nodes[forwarder.node].copies, forwarder.path))
      claim(forwarder.path, "a second name for " + forwarder.target);
  }
  for (const Data& data : plan.data) claim(data.path, data.file->content->name(), !data.owner);
  if (!plan.loader.module.empty()) claim(plan.loader.module + ".py", "rocwheel's loader");
  if (clashes.empty()) return;
  fail(
      "{}: {}. {}", planning.artifact.path, io::printable(io::abridge(clashes, 10)),
      involves_addition
          ? "Choose another DEST in --add-data, or take the other file out"
          : "Link every module against one copy, rename the member, or choose naming = \"hash\" in a policy");
}

}  // namespace

Plan plan_output(const Planning& planning, const Placement& placement, const SetLinks& links) {
  Plan plan{.libs_folder = placement.libs_folder,
            .data = placement.data,
            .dropped_members = placement.dropped_members,
            .launchers = placement.launchers,
            .warnings = placement.warnings,
            .pruned_files = placement.pruned_files};
  plan_name(planning, plan);
  plan_variables(planning, placement, plan);
  for (const scan::NodeId id : links.guard.users) plan.added_needs[id].push_back(links.guard.path);
  if (planning.graph.is_windows()) {
    link_for_windows(planning, placement, links, plan);
  } else {
    link_for_linux(planning, placement, plan);
  }
  note_preparation(planning, plan);
  plan_outside(planning, links, plan);
  check_paths(planning, plan);
  return plan;
}

Plan select_paths(Plan plan, const std::function<bool(const std::string&)>& keep) {
  std::vector<Binary> binaries;
  for (Binary& binary : plan.binaries) {
    Strings paths = {binary.path};
    append(paths, binary.copies);
    std::erase_if(paths, std::not_fn(keep));
    if (paths.empty()) continue;
    binary.path = paths[0];
    binary.copies.assign(paths.begin() + 1, paths.end());
    binaries.push_back(std::move(binary));
  }
  plan.binaries = std::move(binaries);
  std::erase_if(plan.forwarders, [&](const Forwarder& forwarder) { return !keep(forwarder.path); });
  std::erase_if(plan.pruned_files, [&](const PrunedFile& pruned) { return !keep(pruned.file->member); });
  std::erase_if(plan.generated, [&](const GeneratedFile& file) { return !keep(file.path); });
  std::erase_if(plan.data, [&](const Data& data) { return !keep(data.path); });
  return plan;
}

std::set<scan::NodeId> list_named_by_content(const scan::Graph& graph) {
  return graph.shipped_from(graph.ids_where(&scan::Node::is_vendored));
}

bool reaches_vendored(const scan::Graph& graph, scan::NodeId id) {
  return std::ranges::any_of(graph.shipped_closure(id),
                             [&](scan::NodeId other) { return graph.nodes[other].is_vendored(); });
}

bool has_data_for_gpus(const scan::Node& node) {
  const auto names_gpus = [](const scan::DataFile& file) { return !file.targets.empty(); };
  return std::ranges::any_of(node.data_files(), names_gpus);
}

Declarations read_declarations(const archive::Artifact& artifact) {
  Declarations declarations;
  if (!artifact.wheel) return declarations;
  declarations.requirements = policy::parse_requirements(artifact.read_header("METADATA", "Requires-Dist"));
  for (const archive::Member& member : artifact.members) {
    if (member.path.ends_with("/__init__.py") && declares_namespace(member))
      declarations.namespace_inits.insert(member.path);
    if (member.path == artifact.wheel->dist_info + "/entry_points.txt") {
      const std::string text = member.content->text();
      const std::size_t section = std::min(text.find(kFreezingSection), text.size());
      declarations.has_freezing_hooks =
          io::contains(text.substr(section, text.find("\n[", section) - section), "hook-dirs");
    }
  }
  return declarations;
}

}  // namespace rocwheel::plan
