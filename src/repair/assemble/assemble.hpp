#pragma once

// Carries a plan out, from files that are already prepared. Nothing here decides anything.

#include "repair/assemble/edits.hpp"
#include "repair/assemble/python.hpp"
#include "scan/provenance.hpp"

namespace rocwheel::repair {

struct Materials {
  const archive::Artifact& artifact;
  const scan::Graph& graph;
  const plan::Plan& plan;
  const scan::Provenances& provenances;
  const plan::Prepared& files;
  EditedFiles& edited;
  Modules support = {};              ///< For the loader's support package.
  std::string metadata_folder = {};  ///< In place of the artifact's.
};

/// The output's members. `manifest` comes with its policy and settings; the rest of it is filled in here.
archive::Contents assemble_output(const Materials& materials, scan::Manifest manifest);

struct Gathered {
  std::vector<archive::Member> members;
  scan::Manifest manifest;
};

/// As `assemble_output`, but the metadata is left as it is, and the manifest is not yet a member.
Gathered gather(const Materials& materials, scan::Manifest manifest);

/// A CycloneDX 1.6 bill of materials for the vendored files.
std::string make_sbom(const archive::Artifact& artifact, const scan::Graph& graph, const plan::Plan& plan,
                      const scan::Provenances& provenances, const archive::Ledger& ledger,
                      const std::string& tool_version);

}  // namespace rocwheel::repair
