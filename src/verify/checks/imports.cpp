// Each public package and module is imported in a process of its own.

#include "io/parallel.hpp"
#include "verify/checks/checks.hpp"
#include "verify/jobs.hpp"

namespace rocwheel::verify {
namespace {

/// Whether users are meant to import it. Tests and build scripts often travel with a package, and its
/// examples are programs that an import would start.
bool is_public(const std::string& module) {
  if (io::matches_any({"*.examples.*", "*.demos.*"}, module)) return false;
  return std::ranges::none_of(io::split(module, "."), [](const std::string& step) {
    const auto is_letter = [](char c) {
      return io::is_alphanumeric(c) || c == '_' || static_cast<signed char>(c) < 0;
    };
    return io::matches_any({"", "_*", "[0-9]*", "test", "tests", "test_*", "conftest", "setup"}, step) ||
           !std::ranges::all_of(step, is_letter);
  });
}

/// A package may swallow the error of a module that is not installed, and raise its own later. If it raises
/// the same with a stand-in for that module, the absence was not the cause.
bool raises_for_lack_of_module(const Room& room, Pairs<Job> job, const ProbeRun& run) {
  if (!run.events.contains(Event::missed)) return false;
  for (const std::string& module : run.events.all(Event::missed)) job.add(Job::stand_in, module);
  return room.run(job).events.last(Event::raised) != run.events.last(Event::raised);
}

/// An import that raises is tried again with what this machine lacks, to see whether that was the cause.
ProbeRun import_one(const InstalledArtifact& installed, const Room& room, const std::string& module) {
  const Pairs<Job> job = job_for_import(installed, module);
  ProbeRun run = room.run(job);
  if (run.problems.size() != 1 || run.problems[0].event != Event::raised) return run;
  if (vendor_of(installed) == Vendor::amd && !installed.graph.is_windows()) {
    const Gpu gpu = room.make_gpus(installed, GpuKind::virtual_gpu)[0];
    ProbeRun again = room.run(job, gpu);
    again.notes.push_back("it can be imported only where there is a GPU, so it was given a " + gpu.name());
    if (again.events.contains(Event::imported)) return again;
  }
  ProbeRun excused = run;
  excused.problems.clear();
  const bool may_lack =
      blame_requirement(installed, module, run.problems[0].text, run.events.all(Event::missed), excused);
  return may_lack && raises_for_lack_of_module(room, job, run) ? excused : run;
}

class Importer {
 public:
  Importer(const InstalledArtifact& installed, const Room& room)
      : installed_(installed),
        room_(room),
        packages_(installed.artifact),
        imports_{.run = {.root = installed.root}} {}

  Imports run() {
    const Strings entries = list_entries(installed_);
    import_each(entries);
    imports_.entries =
        list_where(entries, [&](const std::string& entry) { return imports_.modules.contains(entry); });
    import_each(list_importers());
    // A public extension that no public module imports is there to be imported itself.
    import_each(list_where(list_of(list_roots(installed_), &scan::Node::module), is_public));
    return imports_;
  }

 private:
  /// The public modules that import a binary which its own package has not loaded.
  [[nodiscard]] Strings list_importers() const {
    Pairs<Job> job;
    for (const scan::Node* node : list_roots(installed_)) {
      const std::string path = installed_.path_of(*node), package = package_around(*node, packages_);
      const bool is_loaded = imports_.importers.contains(path) && has(imports_.importers.at(path), package);
      if (!is_loaded && !has(failed_, package) && !installed_.is_vendors(*node))
        job.add(Job::seek_importers, path + "\n" + node->module);
    }
    if (!job.contains(Job::seek_importers) || !installed_.artifact.wheel) return {};
    const ProbeRun run = room_.run(job);
    if (!run.problems.empty())
      fail("{}: its modules cannot be listed: {}", installed_.artifact.path, run.describe_trouble());
    return list_where(run.events.all(Event::importer), is_public);
  }

  void import_each(Strings modules) {
    std::erase_if(modules, [&](const std::string& module) {
      const auto is_above = [&](const std::string& other) { return (module + ".").starts_with(other + "."); };
      return imports_.modules.contains(module) || std::ranges::any_of(failed_, is_above);
    });
    std::vector<ProbeRun> runs(modules.size());
    io::parallel_for(modules.size(), installed_.options.scan.jobs,
                     [&](std::size_t i) { runs[i] = import_one(installed_, room_, modules[i]); });
    for (std::size_t i = 0; i < modules.size(); ++i) take(modules[i], runs[i]);
  }

  void take(const std::string& module, const ProbeRun& run) {
    imports_.run.absorb(run);
    if (!run.events.contains(Event::imported)) {
      failed_.push_back(module);
      return;
    }
    imports_.events.push_back(run.events);
    for (const std::string& name : run.events.all(Event::imported)) imports_.modules.insert(name);
    for (const std::string& path : run.events.all(Event::bound)) imports_.importers[path].push_back(module);
  }

  const InstalledArtifact& installed_;
  const Room& room_;
  scan::PythonPackages packages_;
  Imports imports_;
  Strings failed_;
};

}  // namespace

Strings list_entries(const InstalledArtifact& installed) {
  Strings entries = list_packages(installed);
  const archive::Artifact& artifact = installed.artifact;
  for (const archive::Member& member : artifact.members) {
    std::string module = artifact.installed_path(member.path);
    if (!artifact.wheel || !module.ends_with(".py")) continue;
    module = module.ends_with("/__init__.py") ? io::parent_of(module) : module.substr(0, module.size() - 3);
    if (!io::contains(module, ".") && is_public(module)) add_once(entries, module);
  }
  // Nothing else would show what it does.
  if (entries.empty() && installed.loader.is_needed) entries.push_back(installed.loader.module);
  return entries;
}

Imports import_as_user(const InstalledArtifact& installed, const Room& room) {
  return Importer(installed, room).run();
}

}  // namespace rocwheel::verify
