#pragma once

// Carries a plan out, from files that are already prepared. Nothing here decides anything.

#include "edits.hpp"
#include "plan/planning.hpp"
#include "rocwheel/bundle/assemble.hpp"
#include "support.hpp"

namespace rocwheel::bundle {

struct Materials {
  const archive::Artifact& artifact;
  const scan::Graph& graph;
  const plan::Plan& plan;
  const scan::Provenances& provenances;
  const plan::Prepared& files;
  EditedFiles& edited;
  /// Makes the bill of materials, once every other file's hash is known.
  std::function<std::string(const archive::Ledger&)> make_sbom;
  Modules support = {};              ///< For the loader's support package.
  std::string metadata_folder = {};  ///< In place of the artifact's.
};

/// The output's members. `manifest` comes with its policy and settings; the rest of it is filled in here.
archive::Contents assemble_output(const Materials& materials, Manifest manifest);

struct Gathered {
  std::vector<archive::Member> members;
  Manifest manifest;
};

/// As `assemble_output`, but the metadata is left as it is, and the manifest is not yet a member.
Gathered gather(const Materials& materials, Manifest manifest);

/// Writes them at `path` in the form that an input of this kind has. `name` is the output's final name.
archive::Ledger write_as(archive::Kind kind, const std::string& path, const std::string& name,
                         const archive::Contents& contents, const archive::WriteOptions& options);

}  // namespace rocwheel::bundle
