#pragma once

// What one command has already seen a ROCm do. The wheels of a build matrix hold the same ROCm, whose own
// compiles and library calls need not be repeated for each, nor its files inflated again.

#include <mutex>

#include "formats/archive/unpack.hpp"
#include "io/parallel.hpp"
#include "verify/installed.hpp"

namespace rocwheel::verify {

class Proofs {
 public:
  /// A command that checks only one install has no use for its files afterwards.
  explicit Proofs(bool keeps_files)
      : files_(keeps_files ? std::make_unique<archive::InflatedFiles>() : nullptr) {}
  [[nodiscard]] archive::InflatedFiles* files() const { return files_.get(); }

  /// The trial of the ROCm that an artifact has, or takes from this machine.
  class Trial {
   public:
    /// `what` says all that is done with it.
    Trial(const InstalledArtifact& installed, const std::string& what);
    /// The name of the artifact for which the same bytes have passed; "" if there is none.
    [[nodiscard]] const std::string& passed_for() const { return passed_for_; }
    void record_pass() const;

   private:
    const Proofs* proofs_ = nullptr;
    std::string key_, artifact_, passed_for_;
  };

 private:
  mutable std::mutex mutex_;
  mutable std::map<std::string, std::string> passes_;  ///< The artifact that passed each trial.
  std::unique_ptr<archive::InflatedFiles> files_;
};

/// Trials are remembered while one of these lives.
using RememberedProofs = io::Scoped<Proofs>;

}  // namespace rocwheel::verify
