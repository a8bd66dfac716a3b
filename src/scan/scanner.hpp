#pragma once

#include <memory>

#include "scan/graph.hpp"

namespace rocwheel::scan {

/// What a request says, and what a stage adds to it.
struct Options : api::SearchOptions {
  /// The manylinux tag whose libraries count as the system's; 0 for the newest.
  unsigned tag = 0;
  /// Judge the artifact as it is: what the policy vendors must be reachable inside it.
  bool sealed = false;
  /// Libraries that an earlier repair found under a ROCm root.
  Strings rocm_names;
  io::Version earlier_release;  ///< Of the ROCm that it found.

  std::shared_ptr<const Host> host = {};  ///< Where libraries are looked for; null for this machine.
  /// With `sealed`: look outside the artifact only for the C and C++ libraries, so that any machine gives the
  /// same graph.
  bool ignores_host = false;
  /// With `sealed`: a library of this machine finds what it needs on this machine.
  bool explores_host = false;
  std::string architecture = {};  ///< For an artifact that has no binaries, and is to get some.
};

/// Reads each file once, however many policies it is then asked about. It runs nothing.
class Scanner {
 public:
  /// `stash` holds what an earlier repair vendored; it is searched before the host. Both must outlive this.
  Scanner(const archive::Artifact& artifact, Options options, const archive::Artifact* stash = nullptr);
  Scanner(const Scanner&) = delete;
  Scanner& operator=(const Scanner&) = delete;
  ~Scanner();

  /// Finds who needs whom, and marks nothing as shipped. The graph points into `policy`, which must outlive
  /// it.
  [[nodiscard]] Graph survey(const policy::Policy& policy);
  /// `survey`, and then `select`.
  [[nodiscard]] Graph scan(const policy::Policy& policy);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace rocwheel::scan
