#pragma once

// The data that a library looks for beside itself.

#include "scan/loader/finder.hpp"

namespace rocwheel::scan {

/// Finds the data that the catalogue and the file's kpack marker name for `node`.
std::vector<DataSet> find_data(const Tree& tree, const Node& node, const io::Version& release);

/// The files below `name`, which is relative to the folder of `node`.
DataSet find_vendored_folder(const Tree& tree, const Node& node, const std::string& name);

/// One set for each file or folder that the policy adds. It has no files if its source has none.
std::vector<DataSet> find_added_data(const Host& host, const policy::Policy& policy);

// The headers that kernels include when they are compiled on the user's machine.

/// Adds them, as data sets, to the run-time compiler that is shipped. It takes the host's only if the policy
/// or the catalogue asks for them.
void find_headers(const ScanContext& context, Graph& graph);

}  // namespace rocwheel::scan
