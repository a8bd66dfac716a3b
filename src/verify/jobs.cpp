#include "verify/jobs.hpp"

#include "policy/requirement.hpp"
#include "scan/python/distributions.hpp"

namespace rocwheel::verify {
namespace {

bool is_own_library(const scan::Node& node) {
  return node.is_own() && node.binary->is_dynamic && !node.binary->is_program;
}

/// The dotted name of the outermost regular package above a file; "" if there is none that can be imported.
std::string package_around(const scan::Node& node, const scan::PythonPackages& packages) {
  const std::string folder = packages.outermost(io::parent_of(node.location.path));
  return folder.find_first_of(".- ") == std::string::npos ? io::replace_all(folder, "/", ".") : "";
}

bool is_private(const std::string& module) { return module.starts_with('_') || io::contains(module, "._"); }

/// What a user imports: the packages around the binaries, and the public modules that have no package.
Strings list_imports(const InstalledArtifact& installed) {
  // The package would choose a back end for itself.
  if (installed.back_end != nullptr) return {};
  const scan::PythonPackages packages(installed.artifact);
  Strings imports = packages_around_libraries(installed);
  for (const scan::Node& node : installed.nodes()) {
    if (!is_own_library(node) || node.module.empty()) continue;
    const std::string package = package_around(node, packages);
    if (!package.empty()) add_once(imports, package);
    if (package.empty() && !is_private(node.module)) add_once(imports, node.module);
  }
  return imports;
}

/// Each wheel that is to lend libraries: its description, its folders, and those libraries.
void add_providers(const InstalledArtifact& installed, Pairs<Job>& job) {
  std::map<std::string, Strings> lent;
  installed.for_each_edge([&](const scan::Edge& edge) {
    if (edge.required && !edge.decision.provider.empty() && !installed.graph.ships(edge))
      add_once(lent[edge.decision.provider], edge.need.name);
  });
  for (const auto& [name, libraries] : lent) {
    const policy::Provider& provider = installed.policy.providers.at(name);
    const auto is_variable = [](const std::string& folder) { return folder.starts_with('$'); };
    if (provider.uses_host() || std::ranges::any_of(provider.folders, is_variable)) continue;
    if (!provider.import.empty()) job.add(Job::provider_module, provider.import);
    job.add(Job::provider,
            fmt::format("{}\n{}\n{}", provider.description.empty() ? name : provider.description,
                        io::join(provider.folders, ":"), io::join(libraries, "\n")));
  }
}

/// The folders, from the site folder, that the artifact's search paths name.
Strings list_searched_folders(const InstalledArtifact& installed) {
  Strings folders;
  for (const scan::Node& node : installed.nodes()) {
    if (!node.is_own()) continue;
    for (const std::string& entry : node.binary->search_path()) {
      const std::string text = io::replace_all(entry, "${ORIGIN}", "$ORIGIN");
      if (io::is_within("$ORIGIN", text))
        add_once(folders,
                 io::normal_path(io::replace_all(text, "$ORIGIN", "./" + io::parent_of(node.location.path))));
    }
  }
  return folders;
}

/// What is to come from outside, and is not known to be on this machine.
void add_outside_needs(const InstalledArtifact& installed, Pairs<Job>& job) {
  std::map<std::string, std::string> assumed;
  installed.for_each_edge([&](const scan::Edge& edge) {
    if (edge.required && is_assumed(installed, edge)) assumed[edge.need.name] = edge.decision.assumed_from;
  });
  for (const auto& [name, requirement] : assumed)
    job.add(Job::assumed,
            io::join({name, requirement, io::join(list_searched_folders(installed), ":")}, "\n"));
  for (const std::string& name : absent_externals(installed)) {
    if (!assumed.contains(name)) job.add(Job::unfound, name);
  }
  // Once an installer has been at them, one that is absent does not apply here.
  if (installed.options.install_requirements) return;
  for (const std::string& line : installed.graph.requirements) {
    const std::optional<policy::Requirement> requirement = policy::parse_requirement(line);
    if (requirement && !requirement->is_optional())
      job.add(Job::requirement, requirement->name + "\n" + requirement->marker);
  }
}

/// What the policy states of the order of loading.
void add_load_order(const InstalledArtifact& installed, Pairs<Job>& job) {
  for (const auto& [module, importer] : installed.policy.imported_by)
    job.add(Job::imported_by, io::join({module, importer}, "\n"));
  for (const scan::Node& node : installed.nodes()) {
    if (is_own_library(node) && installed.policy.is_loaded_first(node.name))
      job.add(Job::loaded_first, installed.path_of(node));
  }
}

/// The names under which the artifact's own code may open a HIP runtime that the host is to supply.
void add_named_runtimes(const InstalledArtifact& installed, Pairs<Job>& job) {
  for (const scan::Node& node : installed.nodes()) {
    for (const std::string& name : node.mentions) {
      const policy::Decision decision = installed.policy.decide({name});
      const bool is_runtime = decision.has_role(policy::role::kHipRuntime);
      const bool is_hosts =
          decision.provider.empty() || installed.policy.providers.at(decision.provider).uses_host();
      if (is_runtime && is_hosts && decision.action == policy::Action::external) job.add(Job::runtime, name);
    }
  }
}

/// The file, and all that the loader brings in with it.
std::vector<const scan::Node*> list_linked(const InstalledArtifact& installed, const scan::Node& file) {
  const std::vector<scan::Node>& nodes = installed.graph.nodes;
  const auto is_linked = [](const scan::Edge& edge) { return edge.need.link == scan::Link::needed; };
  std::vector<const scan::Node*> files;
  for (const scan::NodeId id : installed.graph.closure(file.id, is_linked)) files.push_back(&nodes[id]);
  return files;
}

bool links_what_is_out_of_reach(const InstalledArtifact& installed, const scan::Node& file) {
  return std::ranges::any_of(list_linked(installed, file), [](const scan::Node* node) {
    return std::ranges::any_of(node->edges, &scan::Edge::out_of_reach);
  });
}

void add_program_libraries(const InstalledArtifact& installed, Pairs<Job>& job) {
  Strings paths;
  for (const scan::Node& node : installed.nodes()) {
    if (!node.is_own() || !node.binary->is_program) continue;
    for (const scan::Node* linked : list_linked(installed, node)) {
      if (is_own_library(*linked)) add_once(paths, installed.path_of(*linked));
    }
  }
  for (const std::string& path : paths) job.add(Job::program_library, path);
}

Pairs<Job> start_job(const InstalledArtifact& installed) {
  Pairs<Job> job;
  job.add(Job::site, installed.root);
  if (installed.loader.is_needed) job.add(Job::loader, installed.loader.module);
  add_outside_needs(installed, job);
  add_load_order(installed, job);
  add_providers(installed, job);
  if (installed.back_end == nullptr) return job;
  for (const scan::NodeId root : installed.back_end->roots)
    job.add(Job::back_end, installed.path_of(installed.graph.nodes[root]));
  return job;
}

/// The binaries that nothing links. A program cannot carry the probe, so it stands for what it links.
std::vector<const scan::Node*> list_roots(const InstalledArtifact& installed) {
  std::vector<const scan::Node*> roots;
  for (const scan::Node& node : installed.nodes()) {
    if (is_own_library(node) && (node.is_root || !node.module.empty())) roots.push_back(&node);
  }
  for (const scan::Node& node : installed.nodes()) {
    if (!node.is_own() || !node.binary->is_program) continue;
    for (const scan::Edge& edge : node.edges) {
      const scan::Node* target = installed.graph.target_of(edge);
      if (target != nullptr && is_own_library(*target)) add_once(roots, target);
    }
  }
  return roots;
}

}  // namespace

Strings packages_around_libraries(const InstalledArtifact& installed) {
  const scan::PythonPackages packages(installed.artifact);
  Strings names;
  for (const scan::Node& node : installed.graph.nodes) {
    if (!node.is_own() || !node.is_root || !node.module.empty() || node.binary->is_program) continue;
    if (const std::string name = package_around(node, packages); !name.empty()) add_once(names, name);
  }
  return names;
}

Pairs<Job> job_as_user(const InstalledArtifact& installed) {
  Pairs<Job> job = start_job(installed);
  add_named_runtimes(installed, job);
  for (const std::string& name : list_imports(installed)) job.add(Job::entry, name);
  for (const scan::Node& node : installed.nodes()) {
    // Windows would take the driver's copy, if the artifact's were not loaded first.
    const policy::Library* library = node.decision.library;
    if (installed.graph.is_windows() && is_own_library(node) && library != nullptr && library->windows_driver)
      job.add(Job::open, installed.path_of(node));
  }
  for (const scan::Node* root : list_roots(installed)) {
    // A plug-in of a ROCm library is for that library to open.
    if (root->companion_path.empty() && !root->is_forwarder()) job.add(Job::open, installed.path_of(*root));
  }
  for (const scan::Node& node : installed.nodes()) {
    if (is_own_library(node) && node.decision.has_role(policy::role::kCudaCompiler))
      job.add(Job::open, installed.path_of(node));
  }
  return job;
}

Pairs<Job> job_for_everything(const InstalledArtifact& installed) {
  Pairs<Job> job = start_job(installed);
  for (const std::string& name : list_imports(installed)) job.add(Job::entry, name);
  add_program_libraries(installed, job);
  // The roots come first, as they would for a user. A library that is opened ahead of the file which links it
  // is initialised and bound in another order, and that can hide a crash.
  const std::vector<const scan::Node*> roots = list_roots(installed);
  for (const scan::Node* root : roots) {
    if (root->module.empty() || installed.back_end != nullptr) {
      // A forwarder has no code, and what it leads to is opened with the file that links that.
      if (!root->is_forwarder()) job.add(Job::open_alone, installed.path_of(*root));
    } else {
      job.add(links_what_is_out_of_reach(installed, *root) ? Job::extension_alone : Job::extension,
              root->module);
    }
    job.add(Job::open, installed.path_of(*root));
  }
  for (const scan::Node& node : installed.nodes()) {
    if (is_own_library(node) && !has(roots, &node)) job.add(Job::open, installed.path_of(node));
  }
  return job;
}

Pairs<Job> job_for_runtime_alone(const InstalledArtifact& installed) {
  Pairs<Job> job = start_job(installed);
  add_named_runtimes(installed, job);
  const bool has_loader = job.contains(Job::loader);
  for (const scan::Node& node : installed.nodes()) {
    // An old runtime does not start if any loaded library lacks the GPU, and the host's are not the
    // artifact's fault. A loader opens those itself.
    const bool is_hosts =
        !node.is_own() && !has_loader && installed.is_vendors(node) && !node.binary->is_program;
    if (is_hosts || (node.is_own() && node.decision.has_role(policy::role::kHipRuntime)))
      job.add(Job::open, installed.path_of(node));
  }
  return job;
}

Pairs<Job> job_for_code(const InstalledArtifact& installed) {
  Pairs<Job> job = start_job(installed);
  job.add(Job::code, installed.options.code);
  return job;
}

}  // namespace rocwheel::verify
