#pragma once

// The package beside the loader module. It holds the Python that only some imports need.

#include <nlohmann/json_fwd.hpp>

#include "repair/plan/plan.hpp"

namespace rocwheel::repair {

/// The text of each module, by its file name.
using Modules = std::map<std::string, std::string>;

/// A file of src/payload/loader.
std::string read_template(std::string_view name);

/// The same, with `settings` in place of its "NotImplemented". They must hold no null and no boolean.
std::string fill_settings(std::string_view name, const nlohmann::json& settings);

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
