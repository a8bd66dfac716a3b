#include "entry_points.hpp"

#include "rocwheel/io/path.hpp"
#include "scan/python_packages.hpp"

namespace rocwheel::verify {
namespace {

bool is_own_library(const scan::Node& node) {
  return node.is_own() && node.binary->is_dynamic && !node.binary->is_program;
}

bool has_role(const scan::Node& node, std::string_view role) {
  return node.decision.library != nullptr && node.decision.library->role == role;
}

/// The dotted name of the outermost regular package above a file; "" if there is none that can be imported.
std::string package_around(const scan::Node& node, const scan::PythonPackages& packages) {
  const std::string folder = packages.outermost(io::parent_of(node.location.path));
  return folder.find_first_of(".- ") == std::string::npos ? io::replace_all(folder, "/", ".") : "";
}

bool is_private(const std::string& module) { return module.starts_with('_') || io::contains(module, "._"); }

/// What a user imports: the packages around the binaries, and the public modules that have no package.
Strings list_imports(const Subject& subject) {
  // The package would choose a back end for itself.
  if (subject.back_end != nullptr) return {};
  const scan::PythonPackages packages(subject.artifact);
  Strings imports = packages_around_libraries(subject);
  for (const scan::Node& node : subject.nodes()) {
    if (!is_own_library(node) || node.module.empty()) continue;
    const std::string package = package_around(node, packages);
    if (!package.empty()) add_once(imports, package);
    if (package.empty() && !is_private(node.module)) add_once(imports, node.module);
  }
  return imports;
}

/// Each wheel that is to lend libraries: its description, its folders, and those libraries.
void add_providers(const Subject& subject, probe::Pairs& job) {
  std::map<std::string, Strings> lent;
  subject.for_each_edge([&](const scan::Edge& edge) {
    if (edge.required && !edge.decision.provider.empty() && !subject.graph.ships(edge))
      add_once(lent[edge.decision.provider], edge.need.name);
  });
  for (const auto& [name, libraries] : lent) {
    const policy::Provider& provider = subject.policy.providers.at(name);
    const auto is_variable = [](const std::string& folder) { return folder.starts_with('$'); };
    if (provider.uses_host() || std::ranges::any_of(provider.folders, is_variable)) continue;
    if (!provider.import.empty()) job.add("provider-module", provider.import);
    job.add("provider", fmt::format("{}\n{}\n{}", provider.description.empty() ? name : provider.description,
                                    io::join(provider.folders, ":"), io::join(libraries, "\n")));
  }
}

probe::Pairs start_job(const Subject& subject) {
  probe::Pairs job;
  job.add("site", subject.root);
  for (const std::string& loader : loader_modules(subject.artifact)) job.add("borrows", loader);
  for (const std::string& name : absent_externals(subject)) job.add("unfound", name);
  add_providers(subject, job);
  if (subject.back_end == nullptr) return job;
  for (const scan::NodeId root : subject.back_end->roots)
    job.add("back-end", subject.path_of(subject.graph.nodes[root]));
  return job;
}

/// The binaries that nothing links. A program cannot carry the probe, so it stands for what it links.
std::vector<const scan::Node*> list_roots(const Subject& subject) {
  std::vector<const scan::Node*> roots;
  for (const scan::Node& node : subject.nodes()) {
    if (is_own_library(node) && (node.is_root || !node.module.empty())) roots.push_back(&node);
  }
  for (const scan::Node& node : subject.nodes()) {
    if (!node.is_own() || !node.binary->is_program) continue;
    for (const scan::Edge& edge : node.edges) {
      const scan::Node* target = subject.graph.target_of(edge);
      if (target != nullptr && is_own_library(*target)) add_once(roots, target);
    }
  }
  return roots;
}

}  // namespace

Strings loader_modules(const archive::Artifact& artifact) {
  Strings modules;
  for (const archive::Member& member : artifact.members) {
    // One that only warns and diagnoses plays no part in finding the libraries.
    if (io::matches_glob("_rocwheel_*.py", member.path) &&
        !io::contains(member.content->text(), "\"is_needed\": 0"))
      modules.push_back(member.path.substr(0, member.path.size() - 3));
  }
  return modules;
}

Strings packages_around_libraries(const Subject& subject) {
  const scan::PythonPackages packages(subject.artifact);
  Strings names;
  for (const scan::Node& node : subject.graph.nodes) {
    if (!node.is_own() || !node.is_root || !node.module.empty() || node.binary->is_program) continue;
    if (const std::string name = package_around(node, packages); !name.empty()) add_once(names, name);
  }
  return names;
}

probe::Pairs job_as_user(const Subject& subject) {
  probe::Pairs job = start_job(subject);
  for (const std::string& name : list_imports(subject)) job.add("import", name);
  for (const scan::Node* root : list_roots(subject)) {
    // A plug-in of a ROCm library is for that library to open.
    if (root->companion_path.empty()) job.add("open", subject.path_of(*root));
  }
  for (const scan::Node& node : subject.nodes()) {
    if (is_own_library(node) && has_role(node, policy::role::kCudaCompiler))
      job.add("open", subject.path_of(node));
  }
  return job;
}

probe::Pairs job_for_everything(const Subject& subject) {
  probe::Pairs job = start_job(subject);
  for (const std::string& name : list_imports(subject)) job.add("import", name);
  // The roots come first, as they would for a user. A library that is opened ahead of the file which links it
  // is initialised and bound in another order, and that can hide a crash.
  const std::vector<const scan::Node*> roots = list_roots(subject);
  for (const scan::Node* root : roots) {
    if (!root->module.empty() && subject.back_end == nullptr) job.add("module", root->module);
    if (root->module.empty() && root != roots[0]) job.add("open-alone", subject.path_of(*root));
    job.add("open", subject.path_of(*root));
  }
  for (const scan::Node& node : subject.nodes()) {
    if (is_own_library(node) && !has(roots, &node)) job.add("open", subject.path_of(node));
  }
  return job;
}

probe::Pairs job_for_runtime_alone(const Subject& subject) {
  probe::Pairs job = start_job(subject);
  const bool has_loader = job.contains("borrows");
  for (const scan::Node& node : subject.nodes()) {
    // An old runtime does not start if any loaded library lacks the GPU, and the host's are not the
    // artifact's fault. A loader opens those itself.
    const bool is_hosts =
        !node.is_own() && !has_loader && subject.is_vendors(node) && !node.binary->is_program;
    if (is_hosts || (node.is_own() && has_role(node, policy::role::kHipRuntime)))
      job.add("open", subject.path_of(node));
  }
  return job;
}

probe::Pairs job_for_code(const Subject& subject) {
  probe::Pairs job = start_job(subject);
  job.add("code", subject.options.code);
  return job;
}

}  // namespace rocwheel::verify
