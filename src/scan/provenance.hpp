#pragma once

// Where each vendored file comes from, and under what terms.

#include "scan/graph.hpp"

namespace rocwheel::scan {

struct Provenance {
  std::string origin;  ///< The name of its file on the machine that vendored it.
  std::string version;
  std::string package;                                 ///< Its package URL, if a package manager owns it.
  std::string licence;                                 ///< An SPDX expression where the catalogue gives one.
  std::map<std::string, io::SourcePtr> licence_texts;  ///< By "package/file".
  Strings absent_texts = {};  ///< Those that its texts point at, and this machine lacks.
};

using Provenances = std::map<NodeId, Provenance>;

/// For the files that are vendored from the host.
Provenances trace_provenance(const Graph& graph);

/// The licence under which this release of a library may not be freely passed on; "" if there is none.
std::string restricted_licence(const Graph& graph, const Node& node);

}  // namespace rocwheel::scan
