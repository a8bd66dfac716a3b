#pragma once

// Where the probe runs on an installed artifact: the clean room for a Linux one, and the Windows room.

#include "gpus.hpp"
#include "probe_run.hpp"

namespace rocwheel::verify {

class Room {
 public:
  Room() = default;
  Room(const Room&) = delete;
  Room& operator=(const Room&) = delete;
  virtual ~Room() = default;

  [[nodiscard]] ProbeRun run(const Pairs<Job>& job, const Gpu& gpu = {}) const { return run_probe(job, gpu); }
  /// A new, empty folder that goes when the room does.
  [[nodiscard]] virtual std::string make_folder() const = 0;

 private:
  [[nodiscard]] virtual ProbeRun run_probe(const Pairs<Job>& job, const Gpu& gpu) const = 0;
};

}  // namespace rocwheel::verify
