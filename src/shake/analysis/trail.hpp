#pragma once

// Why each live thing is live.

#include <deque>

#include "shake/analysis/image.hpp"

namespace rocwheel::shake {

/// An index of a Trail.
using Step = std::uint32_t;

/// A tree whose nodes are the live things. Each hangs from the first that was seen to need it.
class Trail {
 public:
  Step add_root(std::string words) { return add_words(kNoStep, std::move(words)); }
  Step add_words(Step cause, std::string words);
  /// The views must outlast the trail.
  Step add_name(Step cause, std::string_view name) { return add({.cause = cause, .text = name}); }
  Step add_place(Step cause, std::string_view library, Address address) {
    return add({.cause = cause, .text = library, .address = address});
  }

  /// From its root to `last`. Of a run of places in one library, only the first and last are given.
  [[nodiscard]] Strings describe(Step last) const;

 private:
  static constexpr Step kNoStep = UINT32_MAX;

  struct Node {
    Step cause = kNoStep;
    std::string_view text;
    Address address = 0;  ///< Not 0 for a place in the library that `text` names.
  };

  Step add(const Node& node);

  std::deque<Node> nodes_;
  std::deque<std::string> words_;
};

}  // namespace rocwheel::shake
