#pragma once

#include "rocwheel/audit/targets.hpp"
#include "rocwheel/verify/verify.hpp"

namespace rocwheel::verify {

struct Subject {
  const archive::Artifact& artifact;
  const scan::Graph& graph;
  const policy::Policy& policy;
  const Options& options;
};

class Room;

Check check_static(const Subject& subject);
Check check_load(const Subject& subject, Room& room);
Check check_compile(const Subject& subject, Room& room);
Check check_launch(const Subject& subject, Room& room);
Check check_run(const Subject& subject, Room& room);
/// The load check, and the run check, for Windows artifacts.
Check check_under_wine(const Subject& subject, const std::string& name);

/// The last few lines of a child's output, indented, for the end of a detail.
std::string quote_output(const std::string& output);

}  // namespace rocwheel::verify
