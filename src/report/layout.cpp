#include "report/layout.hpp"

#include <set>

namespace rocwheel::report {
namespace {

constexpr double kBoxMargin = 6, kLaneWidth = 8, kRowGap = 40;
constexpr int kSweeps = 12;

double room_for(const Layout::Slot& slot) {
  return slot.is_lane ? kLaneWidth : slot.size.width + 2 * kBoxMargin;
}

/// The boxes, with those first that have the longest chain below them.
std::vector<std::size_t> by_urgency(const Sketch& sketch) {
  std::vector<std::size_t> depths(sketch.boxes.size());
  for (std::size_t i = depths.size(); i-- > 0;) {
    for (const Sketch::Arrow& arrow : sketch.boxes[i].arrows)
      depths[i] = std::max(depths[i], depths[arrow.to] + 1);
  }
  std::vector<std::size_t> order = list_indices(depths.size());
  std::ranges::stable_sort(order, std::greater{}, [&](std::size_t box) { return depths[box]; });
  return order;
}

/// The arrows that come down from the row above, each with the slots that it leaves.
using OpenArrows = std::map<Sketch::Arrow, std::vector<std::size_t>>;

/// As many of the waiting boxes as fit, of those that no other waiting box needs. At least one.
std::vector<std::size_t> choose_row(const Sketch& sketch, const std::vector<Layout::Size>& sizes,
                                    std::vector<std::size_t> waiting, const OpenArrows& open, double width) {
  std::set<std::size_t> needed;
  for (const std::size_t box : waiting) {
    for (const Sketch::Arrow& arrow : sketch.boxes[box].arrows) needed.insert(arrow.to);
  }
  const auto lanes_to = [&](std::size_t box) {
    return static_cast<double>(open.count({box, false}) + open.count({box, true}));
  };
  // Ending an arrow comes before starting a new tree, which keeps separate trees apart.
  std::ranges::stable_partition(waiting, [&](std::size_t box) { return lanes_to(box) > 0; });

  std::vector<std::size_t> row;
  double used = static_cast<double>(open.size()) * kLaneWidth;
  for (const std::size_t box : waiting) {
    const double with_box = used + room_for({.size = sizes[box]}) - lanes_to(box) * kLaneWidth;
    if (needed.contains(box) || (with_box > width && !row.empty())) continue;
    row.push_back(box);
    used = with_box;
  }
  return row;
}

Layout fill_rows(const Sketch& sketch, const std::vector<Layout::Size>& sizes, double width) {
  Layout layout;
  const auto add_slot = [&](Layout::Slot slot) {
    slot.row = layout.rows.size() - 1;
    layout.rows.back().slots.push_back(layout.slots.size());
    layout.slots.push_back(slot);
    return layout.slots.size() - 1;
  };
  OpenArrows open;
  for (std::vector<std::size_t> waiting = by_urgency(sketch); !waiting.empty();) {
    layout.rows.emplace_back();
    OpenArrows onward;
    std::map<std::size_t, std::size_t> slot_of_box;
    for (const std::size_t box : choose_row(sketch, sizes, waiting, open, width)) {
      slot_of_box[box] = add_slot({.box = box, .size = sizes[box]});
      for (const Sketch::Arrow& arrow : sketch.boxes[box].arrows) onward[arrow].push_back(slot_of_box[box]);
      std::erase(waiting, box);
    }
    for (const auto& [arrow, sources] : open) {
      const bool arrives = slot_of_box.contains(arrow.to);
      const std::size_t slot =
          arrives ? slot_of_box.at(arrow.to)
                  : add_slot({.box = arrow.to, .is_lane = true, .at_run_time = arrow.at_run_time});
      if (!arrives) onward[arrow].push_back(slot);
      for (const std::size_t source : sources) layout.steps.push_back({source, slot, arrow.at_run_time});
    }
    open = std::move(onward);
  }
  return layout;
}

double room_for(const Layout& layout, const Layout::Row& row) {
  double room = 0;
  for (const std::size_t slot : row.slots) room += room_for(layout.slots[slot]);
  return room;
}

/// Orders a row by where its slots wish to be, and moves them as little as keeps them apart. Slots that would
/// overlap are joined into a run, which lies at the mean of their wishes.
void settle_row(Layout& layout, Layout::Row& row) {
  struct Run {
    std::size_t count = 0;
    double width = 0;
    double sum_of_wishes = 0;  ///< For the run's left edge.
  };
  const auto left_of = [&](const Run& run) {
    return std::max(
        0.0, std::min(run.sum_of_wishes / static_cast<double>(run.count), layout.size.width - run.width));
  };
  std::ranges::stable_sort(row.slots, {}, [&](std::size_t slot) { return layout.slots[slot].centre; });
  std::vector<Run> runs;
  for (const std::size_t slot : row.slots) {
    const double room = room_for(layout.slots[slot]);
    Run run{1, room, layout.slots[slot].centre - room / 2};
    while (!runs.empty() && left_of(runs.back()) + runs.back().width > left_of(run)) {
      const Run& before = runs.back();
      run = {before.count + run.count, before.width + run.width,
             before.sum_of_wishes + run.sum_of_wishes - before.width * static_cast<double>(run.count)};
      runs.pop_back();
    }
    runs.push_back(run);
  }
  auto next = row.slots.begin();
  for (const Run& run : runs) {
    double left = left_of(run);
    for (std::size_t i = 0; i < run.count; ++i) {
      Layout::Slot& slot = layout.slots[*next++];
      slot.centre = left + room_for(slot) / 2;
      left += room_for(slot);
    }
  }
}

/// Sweeps down and up in turn, and draws each slot towards its neighbours in the row that came before.
void straighten(Layout& layout) {
  std::vector<std::vector<std::size_t>> above(layout.slots.size());
  std::vector<std::vector<std::size_t>> below(layout.slots.size());
  for (const Layout::Step& step : layout.steps) {
    above[step.to].push_back(step.from);
    below[step.from].push_back(step.to);
  }
  for (Layout::Slot& slot : layout.slots) slot.centre = layout.size.width / 2;
  for (int sweep = 0; sweep <= kSweeps; ++sweep) {
    const bool down = sweep % 2 == 0;
    for (std::size_t i = 0; i < layout.rows.size(); ++i) {
      Layout::Row& row = layout.rows[down ? i : layout.rows.size() - 1 - i];
      for (const std::size_t slot : row.slots) {
        const std::vector<std::size_t>& neighbours = down ? above[slot] : below[slot];
        double sum = 0;
        for (const std::size_t neighbour : neighbours) sum += layout.slots[neighbour].centre;
        if (!neighbours.empty()) layout.slots[slot].centre = sum / static_cast<double>(neighbours.size());
      }
      settle_row(layout, row);
    }
  }
}

void centre_on_page(Layout& layout) {
  double left = layout.size.width;
  double right = 0;
  for (const Layout::Slot& slot : layout.slots) {
    left = std::min(left, slot.centre - room_for(slot) / 2);
    right = std::max(right, slot.centre + room_for(slot) / 2);
  }
  for (Layout::Slot& slot : layout.slots) slot.centre += (layout.size.width - left - right) / 2;
}

}  // namespace

Layout lay_out(const Sketch& sketch, const std::vector<Layout::Size>& sizes, double width) {
  Layout layout = fill_rows(sketch, sizes, width);
  layout.size.width = width;
  double top = kBoxMargin;
  for (Layout::Row& row : layout.rows) {
    row.top = row.bottom = top;
    for (const std::size_t slot : row.slots)
      row.bottom = std::max(row.bottom, top + layout.slots[slot].size.height);
    top = row.bottom + kRowGap;
    layout.size = {std::max(layout.size.width, room_for(layout, row)), row.bottom + kBoxMargin};
  }
  straighten(layout);
  centre_on_page(layout);
  return layout;
}

}  // namespace rocwheel::report
