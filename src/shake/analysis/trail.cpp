#include "shake/analysis/trail.hpp"

namespace rocwheel::shake {

Step Trail::add(const Node& node) {
  nodes_.push_back(node);
  return static_cast<Step>(nodes_.size() - 1);
}

Step Trail::add_words(Step cause, std::string words) {
  return add({.cause = cause, .text = words_.emplace_back(std::move(words))});
}

Strings Trail::describe(Step last) const {
  Strings lines;
  const Node* later = nullptr;
  for (Step step = last; step != kNoStep; step = nodes_[step].cause) {
    const Node& node = nodes_[step];
    const auto is_alike = [&](const Node* other) {
      return other != nullptr && other->address != 0 && other->text == node.text;
    };
    if (node.address == 0) {
      lines.emplace_back(node.text);
    } else if (!is_alike(later) || !is_alike(&nodes_[node.cause])) {
      lines.push_back(fmt::format("{}+{:#x}", node.text, node.address));
    }
    later = &node;
  }
  std::ranges::reverse(lines);
  return lines;
}

}  // namespace rocwheel::shake
