#pragma once

// The output of auditwheel's `show` and `lddtree`, with the JSON keys that scripts read from them.

#include <string>

#include "rocwheel/scan/compatibility.hpp"

namespace rocwheel::report {

/// Both take a graph that was scanned under the manylinux policy.
std::string show_as_text(const std::string& wheel, const scan::Graph& graph, const scan::Compatibility& found,
                         bool check_isa);
std::string show_as_json(const std::string& wheel, const scan::Graph& graph, const scan::Compatibility& found,
                         bool check_isa);
std::string show_error_as_json(const std::string& wheel, const std::string& error, bool pure);

/// `folder` is where the graph's one root lies.
std::string lddtree_as_json(const std::string& folder, const scan::Graph& graph);

}  // namespace rocwheel::report
