// The tiny libraries that a repair adds. Each is built with rocwheel, and gets its settings here.
#pragma once

#include "payload/environment/settings.hpp"
#include "repair/plan/plan.hpp"

namespace rocwheel::plan {

struct Setting {
  environment::Kind kind;
  std::string name, path, value = {};
};

/// They are built for glibc on rocwheel's own architecture.
bool can_add_libraries(const scan::Graph& graph);

/// For a library in `folder`. The paths of the settings are from the artifact's root.
GeneratedFile make_environment_library(const std::string& folder, const std::vector<Setting>& settings);
std::string make_add_on_guard(const std::string& folder, const std::vector<Setting>& settings);

struct Shim {
  GeneratedFile file;
  std::map<std::string, std::string> imports;  ///< The functions of libc that it stands in for, to its own.
};

/// Nothing unless the vendored library at `path` needs one to find its own files.
std::optional<Shim> make_shim(const Planning& planning, scan::NodeId id, const std::string& path);

/// Its content: a library with no symbols, which needs its target.
std::string make_forwarder(const scan::Graph& graph, const Forwarder& forwarder);

}  // namespace rocwheel::plan
