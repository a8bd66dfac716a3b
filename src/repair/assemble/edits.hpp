#pragma once

// Turns a planned change into a splice, for either format, and back.

#include "repair/plan/plan.hpp"
#include "scan/manifest.hpp"

namespace rocwheel::repair {

io::SourcePtr revert(const io::SourcePtr& content, const scan::Manifest::Edit& record);

/// A set is assembled twice: to measure its files, and to write them. With this, each edit is made once.
class EditedFiles {
 public:
  /// The edited file, which LIEF has read back. `record` gets what `revert` needs. The same content and
  /// change give the same source.
  io::SourcePtr apply(const io::SourcePtr& content, const plan::Change& change, scan::Manifest::Edit& record);

 private:
  struct Edited {
    plan::Change change;
    io::SourcePtr result;
    scan::Manifest::Edit record;
  };
  std::map<io::SourcePtr, std::vector<Edited>> edited_;
};

}  // namespace rocwheel::repair
