// The package beside the loader module.

#include <nlohmann/json.hpp>

#include "audit/targets.hpp"
#include "policy/releases.hpp"
#include "repair/assemble/python.hpp"
#include "scan/python/openers.hpp"

namespace rocwheel::repair {
namespace {

bool ships_role(const scan::Graph& graph, std::string_view role) {
  return std::ranges::any_of(
      graph.nodes, [&](const scan::Node& node) { return node.shipped && node.decision.has_role(role); });
}

/// The processors that every part has code for, once it is pruned. None if no part restricts them.
Strings list_processors(const scan::Graph& graph, const Strings& pruned_for) {
  const gpu::Targets common = audit::common_gpus(audit::list_coverage(graph)).value_or(gpu::Targets{});
  gpu::Targets served = pruned_for.empty() ? common : gpu::Targets{};
  for (const gpu::Choice& choice : gpu::parse_choices(io::join(pruned_for, ";")))
    append(served, audit::list_served(choice, common));
  return gpu::processors_of(gpu::in_order(served));
}

/// The usual names of the vendored libraries that have kernels, or that need one which has.
Strings list_names_for_gpus(const scan::Graph& graph) {
  const auto has_kernels = [&](scan::NodeId id) {
    return graph.nodes[id].binary->device.section || plan::has_data_for_gpus(graph.nodes[id]);
  };
  if (graph.is_windows()) return {};
  Strings names;
  for (const scan::NodeId id : graph.ids_where(&scan::Node::is_vendored)) {
    if (std::ranges::any_of(graph.shipped_closure(id), has_kernels))
      append(names, scan::list_usual_names(graph, id));
  }
  return names;
}

/// The distribution that has the borrowed libraries' kernels for each GPU, if they come apart.
nlohmann::json describe_device_packages(const Installed& install) {
  for (const plan::External& library : install.plan.externals) {
    const policy::Decision& decision = library.decision;
    if (!install.plan.loader.borrowed.contains(decision.provider) || decision.library == nullptr) continue;
    const policy::Provider& provider = install.plan.loader.borrowed.at(decision.provider).provider;
    if (provider.device_package.empty() || decision.library->pip != provider.needs_devices ||
        !policy::Condition{.since = provider.device_since}.holds(install.graph.release, false))
      continue;
    return {{"package", provider.device_package},
            {"requirement", provider.device_requirement},
            {"index", provider.index},
            {"extras", keys_of(install.plan.extras)},
            {"library", library.name}};
  }
  return nlohmann::json::object();
}

std::string make_diagnosis(const Installed& install) {
  const scan::Graph& graph = install.graph;
  const std::string driver = policy::releases().drivers_for(graph.release).value_or(policy::Drivers{}).oldest;
  Strings stems;
  for (const std::string& runtime : install.plan.loader.runtimes)
    add_once(stems, policy::stem_of(io::file_name(runtime)));
  return fill_settings("diagnosis.py", {{"distribution", io::project_name(install.artifact.name())},
                                        {"version", install.plan.wheel->name.version},
                                        {"loader", install.plan.loader.module},
                                        {"release", io::format_version(graph.release)},
                                        {"oldest_driver", driver},
                                        {"oldest_module", policy::runtime_facts().oldest_module_of(driver)},
                                        {"uses_rocm", uses_rocm(graph, install.policy)},
                                        {"runtime_stems", stems},
                                        {"devices", describe_device_packages(install)},
                                        {"bundles_runtime", ships_role(graph, policy::role::kHipRuntime)}});
}

/// The members of the artifact itself that a frozen program needs, and that no import statement leads to.
Strings list_own_files_to_freeze(const Installed& install) {
  Strings members = install.plan.loader.shims;
  for (const scan::DeviceFile& file : install.graph.device_files) members.push_back(file.member);
  for (const scan::Node& node : install.graph.nodes) {
    if (!node.is_own()) continue;
    if (node.module.empty()) members.push_back(node.member);
    append(members, node.copies);
    for (const scan::DataFile& file : node.data_files()) members.push_back(file.member);
  }
  std::erase(members, "");
  return members;
}

std::string make_freezing_hook(const Installed& install, Strings folders) {
  const plan::Plan& plan = install.plan;
  const std::string& libs = plan.libs_folder;
  add_once(folders, libs.ends_with("/lib") ? io::parent_of(libs) : libs);
  Strings members = list_own_files_to_freeze(install);
  for (const plan::Data& data : plan.data) members.push_back(data.path);
  std::set<std::string> files;
  for (const std::string& member : members) {
    const std::string path = install.artifact.installed_path(member);
    const auto holds = [&](const std::string& folder) { return io::is_within(folder, path); };
    if (io::is_within("", path) && std::ranges::none_of(folders, holds)) files.insert(path);
  }
  Strings modules = plan.loader.first_imports;
  modules.push_back(plan.loader.support + ".neighbours");
  for (const auto& [name, borrowed] : plan.loader.borrowed) {
    if (!borrowed.provider.import.empty()) modules.push_back(borrowed.provider.import);
  }
  return fill_settings("hook.py", {{"folders", folders}, {"files", files}, {"modules", modules}});
}

}  // namespace

std::string make_gpus_module(const scan::Graph& graph, const Strings& pruned_for) {
  const policy::RuntimeFacts& facts = policy::runtime_facts();
  const bool brings_runtime = ships_role(graph, policy::role::kHsaRuntime);
  return fill_settings("gpus.py",
                       {{"served", list_processors(graph, pruned_for)},
                        {"known", brings_runtime ? facts.list_known(graph.release) : Strings{}},
                        {"gpu_names", list_names_for_gpus(graph)},
                        {"integrated", facts.integrated},
                        {"pci_ids", graph.is_windows() ? facts.pci_ids : std::map<std::string, Strings>{}},
                        {"override_keeps_major", graph.release >= facts.override_keeps_major_since}});
}

Modules make_support(const Installed& install, const Strings& pruned_for, const Strings& set_folders) {
  if (install.plan.loader.support.empty()) return {};
  Modules modules = {
      {"gpus.py", make_gpus_module(install.graph, pruned_for)},
      {"diagnosis.py", make_diagnosis(install)},
      {"hook-" + install.plan.loader.module + ".py", make_freezing_hook(install, set_folders)},
      {"nuitka_plugin.py", fill_settings("nuitka_plugin.py", {{"loader", install.plan.loader.module}})}};
  for (const char* name : {"__init__.py", "checks.py", "commands.py", "installation.py", "machine.py",
                           "neighbours.py", "trial.py"})
    modules[name] = read_template(name);
  return modules;
}

}  // namespace rocwheel::repair
