#include "verify/jobs.hpp"

namespace rocwheel::verify {
namespace {

bool is_own_library(const scan::Node& node) {
  return node.is_own() && node.binary->is_dynamic && !node.binary->is_program;
}

bool is_entry(const scan::Node& node) { return is_own_library(node) && (node.is_root || node.is_module()); }

/// A repair's loader, and each wheel that is to lend libraries: its description, its folders, its marks, and
/// those libraries.
void add_lenders(const InstalledArtifact& installed, Pairs<Job>& job) {
  if (installed.loader.is_needed) job.add(Job::prepare, installed.loader.module);
  std::map<std::string, Strings> lent;
  installed.for_each_edge([&](const scan::Edge& edge) {
    if (edge.required && !edge.decision.provider.empty() && !installed.graph.ships(edge))
      add_once(lent[edge.decision.provider], edge.need.name);
  });
  for (const auto& [name, libraries] : lent) {
    const policy::Provider& provider = installed.policy.providers.at(name);
    const auto is_variable = [](const std::string& folder) { return folder.starts_with('$'); };
    if (provider.uses_host() || std::ranges::any_of(provider.folders, is_variable)) continue;
    if (!provider.import.empty()) job.add(Job::prepare, provider.import);
    job.add(Job::provider,
            fmt::format("{}\n{}\n{}\n{}", provider.description.empty() ? name : provider.description,
                        io::join(provider.folders, ":"), io::join(provider.marks, ":"),
                        io::join(libraries, "\n")));
  }
}

void add_loaded_first(const InstalledArtifact& installed, Pairs<Job>& job) {
  for (const scan::Node* node : list_openable(installed)) {
    if (installed.policy.is_loaded_first(node->name)) job.add(Job::loaded_first, installed.path_of(*node));
  }
}

/// The names under which the artifact's own code may open a HIP runtime that the host is to supply.
void add_named_runtimes(const InstalledArtifact& installed, Pairs<Job>& job) {
  for (const scan::Node& node : installed.nodes()) {
    for (const std::string& name : node.mentions) {
      const policy::Decision decision = installed.policy.decide({name});
      const bool is_runtime = decision.has_role(policy::role::kHipRuntime);
      const bool is_hosts = !installed.policy.lends_from_wheel(decision.provider);
      if (is_runtime && is_hosts && decision.action == policy::Action::external) job.add(Job::runtime, name);
    }
  }
}

void add_program_libraries(const InstalledArtifact& installed, Pairs<Job>& job) {
  const auto is_linked = [](const scan::Edge& edge) { return edge.need.link == scan::Link::needed; };
  for (const scan::Node& node : installed.nodes()) {
    if (!node.is_own() || !node.binary->is_program) continue;
    for (const scan::NodeId id : installed.graph.closure(node.id, is_linked)) {
      if (is_own_library(installed.graph.nodes[id]))
        job.add(Job::program_library, installed.path_of(installed.graph.nodes[id]));
    }
  }
}

/// A job that opens binaries, with all in place that the policy says comes first.
Pairs<Job> start_opening(const InstalledArtifact& installed) {
  Pairs<Job> job;
  if (vendor_of(installed) == Vendor::nvidia) job.add(Job::nvidia);
  add_lenders(installed, job);
  add_loaded_first(installed, job);
  if (installed.back_end == nullptr) return job;
  for (const scan::NodeId root : installed.back_end->roots)
    job.add(Job::open_by_ctypes, installed.path_of(installed.graph.nodes[root]));
  return job;
}

}  // namespace

Nodes list_openable(const InstalledArtifact& installed) { return installed.nodes_where(is_own_library); }

Nodes list_roots(const InstalledArtifact& installed) {
  Nodes roots = installed.nodes_where(is_entry);
  for (const scan::Node& node : installed.nodes()) {
    if (!node.is_own() || !node.binary->is_program) continue;
    for (const scan::Edge& edge : node.edges) {
      const scan::Node* target = installed.graph.target_of(edge);
      if (target != nullptr && is_own_library(*target)) add_once(roots, target);
    }
  }
  // A forwarder has no code, and what it leads to is opened with the file that links that. Python
  // imports a module that is in a part through its forwarder.
  std::erase_if(roots, [](const scan::Node* node) { return node->is_forwarder() && node->module.empty(); });
  return roots;
}

std::string package_around(const scan::Node& node, const scan::PythonPackages& packages) {
  const std::string folder = packages.outermost(io::parent_of(node.location.path));
  return folder.find_first_of(".- ") == std::string::npos ? io::replace_all(folder, "/", ".") : "";
}

Strings list_packages(const InstalledArtifact& installed) {
  const scan::PythonPackages packages(installed.artifact);
  Strings names;
  for (const scan::Node& node : installed.graph.nodes) {
    if (is_entry(node)) add_once(names, package_around(node, packages));
  }
  std::erase(names, "");
  return names;
}

Pairs<Job> describe_install(const InstalledArtifact& installed) {
  Pairs<Job> job;
  job.add(Job::site, installed.root);
  for (const archive::Artifact& part : installed.parts) {
    if (part.wheel) job.add(Job::distribution, io::project_name(part.name()));
  }
  if (installed.loader.is_needed) job.add(Job::loader, installed.loader.module);
  for (const auto& [module, importer] : installed.policy.imported_by)
    job.add(Job::imported_by, io::join({module, importer}, "\n"));
  if (!installed.uses_hosts_rocm()) return job;
  for (const scan::Install& install : list_installs(installed.options)) {
    if (install.is_dedicated()) job.add(Job::hosts_rocm, install.root);
  }
  return job;
}

Pairs<Job> job_for_opening(const InstalledArtifact& installed, const Strings& after) {
  Pairs<Job> job = start_opening(installed);
  for (const std::string& module : after) job.add(Job::entry, module);
  add_program_libraries(installed, job);
  // The roots come first, as they would for a user. A library that is opened ahead of the file which links it
  // is initialised and bound in another order, and that can hide a crash.
  Nodes nodes = list_roots(installed);
  for (const scan::Node* root : nodes) job.add(Job::open_alone, installed.path_of(*root));
  for (const scan::Node* node : list_openable(installed)) add_once(nodes, node);
  for (const scan::Node* node : nodes) job.add(Job::open, installed.path_of(*node));
  return job;
}

Pairs<Job> job_for_import(const InstalledArtifact& installed, const std::string& module) {
  Pairs<Job> job;
  job.add(Job::entry, module);
  for (const scan::Node* node : list_openable(installed)) {
    job.add(Job::watch, installed.path_of(*node) + "\n" + node->module);
    if (node->module != module) continue;
    if (io::contains(module, ".")) job.add(Job::prepare, module.substr(0, module.rfind('.')));
    add_loaded_first(installed, job);
  }
  return job;
}

Pairs<Job> job_as_user(const InstalledArtifact& installed) {
  Pairs<Job> job = start_opening(installed);
  add_named_runtimes(installed, job);
  // The package would choose a back end for itself.
  for (const std::string& name : installed.back_end == nullptr ? list_packages(installed) : Strings{})
    job.add(Job::prepare, name);
  for (const scan::Node* node : list_openable(installed)) {
    // Windows would take the driver's copy, if the artifact's were not loaded first.
    const policy::Library* library = node->decision.library;
    if (installed.graph.is_windows() && library != nullptr && library->windows_driver)
      job.add(Job::open, installed.path_of(*node));
  }
  for (const scan::Node* root : list_roots(installed)) {
    // A plug-in of a ROCm library is for that library to open.
    if (root->companion_path.empty()) job.add(Job::open, installed.path_of(*root));
  }
  for (const scan::Node* node : list_openable(installed)) {
    if (node->decision.has_role(policy::role::kCudaCompiler)) job.add(Job::open, installed.path_of(*node));
  }
  return job;
}

Pairs<Job> job_for_runtime_alone(const InstalledArtifact& installed) {
  Pairs<Job> job = start_opening(installed);
  add_named_runtimes(installed, job);
  for (const scan::Node& node : installed.nodes()) {
    // An old runtime does not start if any loaded library lacks the GPU, and the host's are not the
    // artifact's fault. A loader opens those itself.
    const bool is_hosts = !node.is_own() && !installed.loader.is_needed && installed.is_vendors(node) &&
                          !node.binary->is_program;
    if (is_hosts || (node.is_own() && node.decision.has_role(policy::role::kHipRuntime)))
      job.add(Job::open, installed.path_of(node));
  }
  return job;
}

}  // namespace rocwheel::verify
