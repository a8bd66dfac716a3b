#pragma once

// Carries a plan out. Nothing here decides anything, and nothing large is read until `write`.

#include "rocwheel/archive/writer.hpp"
#include "rocwheel/bundle/contents.hpp"
#include "rocwheel/bundle/manifest.hpp"
#include "rocwheel/plan/plan.hpp"
#include "rocwheel/scan/provenance.hpp"

namespace rocwheel::bundle {

struct Job {
  const archive::Artifact& artifact;
  const scan::Graph& graph;
  const plan::Plan& plan;
  const scan::Provenances& provenances;
  Contents& contents;
  /// Makes the bill of materials, once every other file's hash is known.
  std::function<std::string(const archive::Ledger&)> make_sbom;
};

/// The output's members. `manifest` comes with its policy and settings; the rest of it is filled in here.
archive::Contents assemble(const Job& job, Manifest manifest);

/// Writes them at `path` in the form that the input had. A single binary becomes a folder.
archive::Ledger write(const std::string& path, const Job& job, const archive::Contents& contents,
                      const archive::WriteOptions& options);

}  // namespace rocwheel::bundle
