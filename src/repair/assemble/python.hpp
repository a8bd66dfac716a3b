#pragma once

// The Python that a repair adds to a wheel.

#include <nlohmann/json_fwd.hpp>

#include "repair/plan/plan.hpp"

namespace rocwheel::repair {

struct Insertion {
  std::size_t offset = 0;
  std::string text;
};

/// Where and how to import `module` first thing in `source`: after the encoding line, the docstring and the
/// __future__ imports, in the file's own line ends.
Insertion plan_import(std::string_view source, const std::string& module);

/// `shaking_record` is a glob for the manifest, from the site folder; "" if nothing was shaken.
std::string make_loader(const plan::Loader& loader, const std::string& distribution,
                        const io::Version& release, const std::string& shaking_record);
/// The __init__.py of a package that stands in front of a lone extension module of the same name.
std::string make_shim(const std::string& loader_module);
/// It imports this module first, unless it is "".
std::string make_launcher(const std::string& program, const std::string& loader_module);

/// A file of src/payload/loader.
std::string read_template(std::string_view name);

/// The same, with `settings` in place of its "NotImplemented". They must hold no null and no boolean.
std::string fill_settings(std::string_view name, const nlohmann::json& settings);

// The package beside the loader module. It holds the Python that only some imports need.

/// The text of each module, by its file name.
using Modules = std::map<std::string, std::string>;

/// What one user installs: a whole wheel, or a main wheel with the other wheels of its set.
struct Installed {
  const archive::Artifact& artifact;
  const scan::Graph& graph;
  const policy::Policy& policy;
  const plan::Plan& plan;
};

/// The diagnosis, what it shares with the import, and PyInstaller's hook; none if the plan has no such
/// package. `pruned_for` are entries of --gfx. `set_folders` are those of the set's other wheels.
Modules make_support(const Installed& install, const Strings& pruned_for, const Strings& set_folders = {});

/// The module that sees the GPUs as this graph's runtime will.
std::string make_gpus_module(const scan::Graph& graph, const Strings& pruned_for);

}  // namespace rocwheel::repair
