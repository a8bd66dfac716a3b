#include "rocwheel/io/path.hpp"
#include "steps.hpp"

namespace rocwheel::plan {
namespace {

void note_preparation(const Planning& inputs, Plan& plan) {
  for (Binary& binary : plan.binaries) {
    const auto prepared = inputs.files.find(binary.node);
    if (prepared == inputs.files.end()) continue;
    const PreparedFile& file = prepared->second;
    binary.stripped = file.stripped;
    binary.shaken = file.shaken;
    if (file.pruned) binary.pruned_size = file.content->size();
    if (!file.obstacle.empty())
      plan.warnings.push_back(explain_obstacle(inputs.graph.nodes[binary.node], file));
  }
}

void check_paths(const Planning& inputs, const Plan& plan) {
  std::map<std::string, std::string> sources;
  for (const archive::Member& member : inputs.artifact.members) {
    if (member.type != archive::Member::Type::folder)
      sources[io::lower(inputs.artifact.installed_path(member.path))] = "the member " + member.path;
  }
  Strings clashes;
  bool involves_addition = false;
  const auto claim = [&](const std::string& path, const std::string& source, bool is_added = false) {
    const std::size_t earlier = clashes.size();
    const Strings steps = io::split(path, "/");
    if (!std::ranges::all_of(steps, io::is_plain_name)) {
      clashes.push_back(fmt::format("{} would be written to \"{}\", which is not a safe path", source, path));
    } else if (const auto [other, is_new] =
                   sources.emplace(io::lower(inputs.artifact.installed_path(path)), source);
               !is_new) {
      clashes.push_back(fmt::format("{} and {} would both be {}", other->second, source, path));
    }
    involves_addition = involves_addition || (is_added && clashes.size() != earlier);
  };
  for (const Binary& binary : plan.binaries) {
    const scan::Node& node = inputs.graph.nodes[binary.node];
    if (binary.path != node.member || !node.is_own())
      claim(binary.path, node.location.path, !node.destinations.empty());
    for (const std::string& copy : binary.copies) claim(copy, node.location.path);
  }
  for (const Forwarder& forwarder : plan.forwarders) {
    if (!has(inputs.graph.nodes[forwarder.node].copies, forwarder.path))
      claim(forwarder.path, "a second name for " + forwarder.target);
  }
  for (const Data& data : plan.data) claim(data.path, data.file->content->name(), !data.reason.empty());
  if (!plan.loader.module.empty()) claim(plan.loader.module + ".py", "rocwheel's loader");
  if (clashes.empty()) return;
  fail(
      "{}: {}. {}", inputs.artifact.path, io::printable(io::abridge(clashes, 10)),
      involves_addition
          ? "Choose another DEST in --add-data, or take the other file out"
          : "Link every module against one copy, rename the member, or choose naming = \"hash\" in a policy");
}

}  // namespace

std::string explain_obstacle(const scan::Node& node, const PreparedFile& file) {
  return fmt::format("{} is left whole, because pruning it cannot be proved safe: {}", node.label(),
                     file.obstacle);
}

bool is_wanted(const gpu::Targets& targets, const gpu::Choices& gpus) {
  return gpus.empty() || targets.empty() ||
         std::ranges::any_of(targets, [&](const gpu::Target& target) { return gpu::wanted(target, gpus); });
}

Plan plan_output(const Planning& inputs, const Placement& placement, const SetLinks& links) {
  Plan plan{.libs_folder = placement.libs_folder,
            .data = placement.data,
            .dropped_members = placement.dropped_members,
            .launchers = placement.launchers,
            .warnings = placement.warnings,
            .pruned_files = placement.pruned_files};
  plan_name(inputs, plan);
  plan_variables(inputs, placement, plan);
  for (const scan::NodeId id : links.guard.users) plan.added_needs[id].push_back(links.guard.path);
  if (inputs.graph.is_windows()) {
    link_for_windows(inputs, placement, links, plan);
  } else {
    link_for_linux(inputs, placement, plan);
  }
  note_preparation(inputs, plan);
  plan_outside(inputs, links, plan);
  check_paths(inputs, plan);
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

}  // namespace rocwheel::plan
