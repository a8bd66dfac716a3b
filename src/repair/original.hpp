#pragma once

// One input of a repair: back in the state in which it was built, and read once for all policies.

#include <memory>

#include "repair/plan/plan.hpp"
#include "repair/undo/undo.hpp"
#include "scan/scanner.hpp"

namespace rocwheel::repair {

/// Makes a set's main wheel and its manifest those of a whole wheel. False if its libraries did not come
/// back.
using Rejoin = bool (*)(archive::Artifact&, scan::Manifest&, const api::Inputs&, const gpu::Choices&);

/// The request's search, with the libraries that its platform tag counts as the system's.
scan::Options search_for(const api::RepairRequest& request);

class Original {
 public:
  /// `gpus` is the request's list.
  Original(const std::string& path, const api::RepairRequest& request, gpu::GpuList gpus, Rejoin rejoin);
  Original(const Original&) = delete;
  Original& operator=(const Original&) = delete;

  /// The record of its last repair, if it has had one.
  [[nodiscard]] const std::optional<scan::Manifest>& manifest() const { return manifest_; }
  /// Whether that repair had these settings, and nothing has changed since.
  [[nodiscard]] bool is_repaired_with(const std::string& settings) const;
  /// Whether that repair added a local version label.
  [[nodiscard]] bool has_version_label() const { return has_version_label_; }

  /// The request's `--gfx` list. Where that is empty, a set keeps the entries that it was split for.
  [[nodiscard]] const gpu::GpuList& gpus() const { return gpus_; }

  /// After `scan`: whether it was split, and the wheels beside it could not give the libraries back.
  [[nodiscard]] bool lost_libraries() const { return lost_libraries_; }

  /// The first call undoes the last repair.
  [[nodiscard]] scan::Graph scan(const policy::Policy& policy);

  /// After `scan`, these describe the artifact as it was built.
  [[nodiscard]] const archive::Artifact& artifact() const { return artifact_; }
  [[nodiscard]] const plan::Declarations& declarations() const { return declarations_; }
  /// What the last repair recorded of a library that it vendored; null for any other file.
  [[nodiscard]] const Stash::Record* earlier_record(const scan::Node& node) const;

 private:
  void undo_last_repair();

  archive::Artifact artifact_;
  std::optional<archive::Artifact> before_undo_;
  std::optional<scan::Manifest> manifest_;
  const api::RepairRequest& request_;
  gpu::GpuList gpus_;
  scan::Options search_;
  Rejoin rejoin_;
  bool lost_libraries_ = false;
  bool has_version_label_ = false;
  Stash stash_;
  plan::Declarations declarations_;
  std::unique_ptr<scan::Scanner> scanner_;
};

}  // namespace rocwheel::repair
