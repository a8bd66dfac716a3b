#pragma once

// Turns a planned change into a splice, for either format, and back.

#include "rocwheel/bundle/manifest.hpp"
#include "rocwheel/plan/plan.hpp"

namespace rocwheel::bundle {

/// The edited file, which LIEF has read back. `record` gets what `revert` needs.
io::SourcePtr apply(const io::SourcePtr& content, const plan::Change& change, Manifest::Edit& record);
io::SourcePtr revert(const io::SourcePtr& content, const Manifest::Edit& record);

/// A set is assembled twice: to measure its files, and to write them. With this, each edit is made once.
class EditedFiles {
 public:
  /// As `bundle::apply`. The same content and change give the same source.
  io::SourcePtr apply(const io::SourcePtr& content, const plan::Change& change, Manifest::Edit& record);

 private:
  struct Edited {
    plan::Change change;
    io::SourcePtr result;
    Manifest::Edit record;
  };
  std::map<io::SourcePtr, std::vector<Edited>> edited_;
};

}  // namespace rocwheel::bundle
