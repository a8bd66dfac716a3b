#pragma once

// The programs that may open an application's plug-in. Windows looks for a plug-in's imports beside the
// program, and beside the plug-in only if the program asks for that.

#include "rocwheel/scan/graph.hpp"

namespace rocwheel::scan {

/// It stands for all the programs of its folder that can open a DLL.
struct DllHost {
  NodeId program;
  DllOpening opening;
};

std::vector<DllHost> list_dll_hosts(const Graph& graph);
/// The one in the plug-in's own folder, if there is one, and else all.
std::vector<DllHost> choose_hosts(const Graph& graph, std::vector<DllHost> hosts, const Node& plug_in);

}  // namespace rocwheel::scan
