#include "back_ends.hpp"

namespace rocwheel::verify {
namespace {

Subject reached_from(const Subject& whole, const std::vector<scan::NodeId>& starts) {
  Subject part = whole;
  part.scope.assign(whole.graph.nodes.size(), false);
  for (const scan::NodeId start : starts) {
    if (part.scope[start]) continue;
    for (const scan::NodeId id : whole.graph.closure(start, [](const scan::Edge&) { return true; }))
      part.scope[id] = true;
  }
  return part;
}

}  // namespace

Subject common_part(const Subject& whole) {
  const std::vector<scan::Node>& nodes = whole.graph.nodes;
  if (whole.graph.back_ends.empty()) return whole;
  std::vector<scan::NodeId> starts;
  for (scan::NodeId id = 0; id < nodes.size(); ++id) {
    if (nodes[id].is_own() && !nodes[id].back_end) starts.push_back(id);
  }
  return reached_from(whole, starts);
}

std::vector<Subject> list_back_ends(const Subject& whole) {
  std::vector<Subject> parts;
  for (const scan::BackEnd& back_end : whole.graph.back_ends) {
    if (!back_end.is_left_alone())
      parts.emplace_back(reached_from(whole, back_end.roots)).back_end = &back_end;
  }
  return parts;
}

std::string name_of_back_end(const Subject& part) { return part.graph.nodes[part.back_end->roots[0]].member; }

}  // namespace rocwheel::verify
