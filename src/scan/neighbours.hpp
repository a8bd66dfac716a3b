#pragma once

// The data that a library looks for beside itself.

#include "tree.hpp"

namespace rocwheel::scan {

/// Finds the data that the catalogue and the file's kpack marker name for `node`.
std::vector<DataSet> find_data(const Tree& tree, const Node& node, const io::Version& release);

}  // namespace rocwheel::scan
