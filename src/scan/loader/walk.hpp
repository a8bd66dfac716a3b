#pragma once

// Builds the graph by playing the loader: each root is loaded into a process of its own, and then come the
// edges that no header shows.

#include "scan/loader/process.hpp"

namespace rocwheel::scan {

Graph walk(const ScanContext& context);

/// Follows every edge of the files from position `first` on, and of those that they bring in.
void finish_loading(Process& process, std::size_t first);

/// What the catalogue says that a library opens by name.
void follow_dlopens(Process& process, const Loaded& file);
/// The ROCm libraries that the artifact's own code names.
void follow_mentions(Process& process, const Loaded& file);
/// The plug-ins and programs beside a library. Returns the programs, each of which needs a process of its
/// own.
std::vector<std::pair<NodeId, Location>> follow_companions(Process& process, const Loaded& file);
/// What the user adds.
void follow_includes(Survey& survey);
void follow_added_binaries(Survey& survey, std::vector<DataSet>& added);

}  // namespace rocwheel::scan
