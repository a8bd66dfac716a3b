#pragma once

// The artifact, unpacked, and the means to run a probe on it that can take nothing from the host but what
// the policy allows.

#include <memory>

#include "checks.hpp"
#include "probe/protocol.hpp"
#include "rocwheel/io/process.hpp"
#include "rocwheel/io/scratch.hpp"

namespace rocwheel::verify {

struct Host {
  std::string obstacle;  ///< Why this machine cannot run the artifact; "" if it can.
  std::string python;    ///< "" if none is needed.
};

Host inspect_host(const Subject& subject);

/// Unpacks an archive into `scratch`, and returns the folder that stands for site-packages or the root.
std::string lay_out(const archive::Artifact& artifact, const io::ScratchFolder& scratch);

/// The Python loaders that a repair has added.
Strings loader_modules(const archive::Artifact& artifact);

/// The outermost regular package above each library of a wheel that Python code would have to open itself.
Strings packages_around_libraries(const Subject& subject);

/// The libraries that may stay outside, and that this machine does not have.
Strings absent_externals(const Subject& subject);

struct Visit {
  probe::Pairs events;
  Strings problems;
  std::string obstacle;  ///< Why the check could not be made, or not in full.
  std::string output;

  /// Failed if there are problems, else skipped if there is an obstacle, else passed with `detail`.
  [[nodiscard]] Check conclude(const std::string& name, const std::string& detail) const;
};

class Room {
 public:
  Room(const Subject& subject, std::string python);

  /// Imports the modules and opens the artifact's libraries in a new process, and then does `job`.
  Visit visit(probe::Pairs job, bool open_everything);
  /// Has the loader resolve and bind a program without running it.
  Visit trace(const scan::Node& program);
  /// False once loading has crashed or failed, so that the later checks do not each say so again.
  [[nodiscard]] bool is_usable() const { return usable_; }
  void mark_unusable() { usable_ = false; }
  [[nodiscard]] std::string scratch_file(const std::string& name) const { return scratch_ / name; }
  /// With the scratch folder's name taken out.
  [[nodiscard]] std::string tidy(const std::string& text) const;

 private:
  Visit run(probe::Pairs job, io::Command command, bool expects_events);
  void add_rules(probe::Pairs& job) const;
  [[nodiscard]] io::Environment clean_environment(bool with_loader) const;
  void judge_leaks(Visit& visit) const;

  const Subject& subject_;
  std::string python_;
  io::ScratchFolder scratch_;
  std::string root_;
  int visits_ = 0;
  bool usable_ = true;
};

}  // namespace rocwheel::verify
