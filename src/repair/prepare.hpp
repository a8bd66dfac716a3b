#pragma once

// The heavy work of a repair: each shipped binary, stripped, shaken and pruned, with its fingerprint.

#include <mutex>

#include "io/scratch.hpp"
#include "repair/plan/plan.hpp"
#include "shake/shake.hpp"

namespace rocwheel::repair {

/// The files for --debug-dir: what is stripped, where a debugger finds it. Any thread may add one.
class DebugFiles {
 public:
  /// It is filed under its build ID, or under `name` if it has none. The content is copied.
  void add(const io::SourcePtr& content, const std::string& name);
  /// Adds them to what the folder holds. Each appears whole.
  void write(const std::string& folder) const;

 private:
  std::mutex mutex_;
  io::Spool spool_;
  std::map<std::string, io::SourcePtr> files_;
};

struct Preparation {
  gpu::Choices gpus;  ///< None to keep all device code.
  bool strip = false;
  unsigned jobs = 1;
  const archive::Cache* cache = nullptr;
  /// The name seeds of an earlier repair. Each is kept as long as its file does not change again.
  std::map<scan::NodeId, std::string> earlier_seeds = {};
  shake::Cuts cuts = {};        ///< A file that has one is stripped too.
  DebugFiles* debug = nullptr;  ///< Null to keep nothing of what is stripped.
};

plan::Prepared prepare(const scan::Graph& graph, const Preparation& settings);

/// As `prepare`, once for each of `choices`, which take the place of `settings.gpus`. Each library is
/// stripped and unpacked once for all of them. A file that no choice changes has the same `content` in every
/// result.
std::vector<plan::Prepared> prepare_each(const scan::Graph& graph, const Preparation& settings,
                                         const std::vector<gpu::Choices>& choices);

}  // namespace rocwheel::repair
