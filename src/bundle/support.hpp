#pragma once

// The package beside the loader module. It holds the Python that only some imports need.

#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>

namespace rocwheel::bundle {

/// The text of each module, by its file name.
using Modules = std::map<std::string, std::string>;

/// A file of src/bundle/templates.
std::string read_template(std::string_view name);

/// The same, with `settings` in place of its "NotImplemented". They must hold no null and no boolean.
std::string fill_settings(std::string_view name, const nlohmann::json& settings);

}  // namespace rocwheel::bundle
