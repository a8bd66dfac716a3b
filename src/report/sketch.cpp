#include "report/sketch.hpp"

#include <bitset>
#include <tuple>

namespace rocwheel::report {
namespace {

using Boxes = std::vector<Sketch::Box>;
using Arrows = std::vector<Sketch::Arrow>;

constexpr std::size_t kMostBoxes = 256;

bool is_drawn(const audit::Library& library) {
  const bool was_not_followed = library.from_host && library.path.empty();
  return !library.is_system() && !was_not_followed && library.action != policy::Action::drop;
}

bool is_at_run_time(const audit::Library::Need& need) {
  return need.link == scan::Link::dlopen || need.link == scan::Link::companion;
}

/// For a forwarder, the library that it gives a second name.
std::optional<std::size_t> forwarded_to(const audit::Report& report, const audit::Library& library) {
  if (!library.is_own ||
      std::ranges::count(library.needs, scan::Link::needed, &audit::Library::Need::link) != 1)
    return std::nullopt;
  const std::size_t needed =
      std::ranges::find(library.needs, scan::Link::needed, &audit::Library::Need::link)->library;
  const bool is_alias = library.module.empty() &&
                        policy::stem_of(report.libraries[needed].name) == policy::stem_of(library.name);
  return is_alias ? std::optional(needed) : std::nullopt;
}

Sketch::Kind kind_of(const audit::Library& library) {
  if (library.is_own) return Sketch::Kind::own;
  if (library.action == policy::Action::forbidden) return Sketch::Kind::refused;
  if (library.path.empty()) return Sketch::Kind::elsewhere;
  return library.action == policy::Action::vendor ? Sketch::Kind::vendored : Sketch::Kind::outside;
}

/// Sorts them, and keeps one arrow to each box: the linked one if there are both.
void drop_repeats(Arrows& arrows) {
  std::ranges::sort(arrows);
  arrows.erase(std::ranges::unique(arrows, {}, &Sketch::Arrow::to).begin(), arrows.end());
}

/// A box for each top-level package's extension modules, and one for each other library. A forwarder shares
/// its library's.
Boxes fold_modules(const audit::Report& report) {
  Boxes boxes;
  std::map<std::size_t, std::size_t> box_of_library;
  std::map<std::string, std::size_t> box_of_package;
  for (std::size_t i = 0; i < report.libraries.size(); ++i) {
    const audit::Library& library = report.libraries[i];
    if (!is_drawn(library) || forwarded_to(report, library)) continue;
    const std::string package = library.module.substr(0, library.module.find('.'));
    std::size_t index = boxes.size();
    if (!package.empty()) index = box_of_package.try_emplace(package, index).first->second;
    if (index == boxes.size()) boxes.push_back({.kind = kind_of(library)});
    box_of_library[i] = index;

    Sketch::Box& box = boxes[index];
    box.files.push_back(library.path.empty() ? library.name : library.path);
    box.labels = {package.empty() ? library.name : library.module};
    if (box.files.size() > 1) box.labels = {fmt::format("{}: {} modules", package, box.files.size())};
  }
  for (std::size_t i = 0; i < report.libraries.size(); ++i) {
    const std::optional<std::size_t> real = forwarded_to(report, report.libraries[i]);
    if (real && box_of_library.contains(*real)) box_of_library[i] = box_of_library.at(*real);
  }
  for (const auto& [library, box] : box_of_library) {
    for (const audit::Library::Need& need : report.libraries[library].needs) {
      if (box_of_library.contains(need.library))
        boxes[box].arrows.push_back({box_of_library.at(need.library), is_at_run_time(need)});
    }
  }
  return boxes;
}

/// The boxes at these indices, in this order, with the arrows between them.
Boxes select_boxes(const Boxes& boxes, const std::vector<std::size_t>& indices) {
  std::map<std::size_t, std::size_t> new_index;
  for (const std::size_t index : indices) new_index.emplace(index, new_index.size());
  Boxes selected;
  for (const std::size_t index : indices) {
    Arrows& arrows = selected.emplace_back(boxes[index]).arrows;
    std::erase_if(arrows, [&](const Sketch::Arrow& arrow) { return !new_index.contains(arrow.to); });
    for (Sketch::Arrow& arrow : arrows) arrow.to = new_index.at(arrow.to);
    drop_repeats(arrows);
  }
  return selected;
}

/// The report lists the artifact's own files first, and then what they lead to.
Boxes first_boxes(const Boxes& boxes) {
  return select_boxes(boxes, list_indices(std::min(boxes.size(), kMostBoxes)));
}

/// Puts each box before those that it needs, and drops the arrows that then point backwards.
Boxes sort_by_need(const Boxes& boxes) {
  std::vector<std::size_t> order;
  std::vector<bool> seen(boxes.size());
  const std::function<void(std::size_t)> visit = [&](std::size_t index) {
    if (seen[index]) return;
    seen[index] = true;
    for (const Sketch::Arrow& arrow : boxes[index].arrows) visit(arrow.to);
    order.push_back(index);
  };
  for (std::size_t i = 0; i < boxes.size(); ++i) visit(i);
  std::ranges::reverse(order);

  Boxes sorted = select_boxes(boxes, order);
  for (std::size_t i = 0; i < sorted.size(); ++i)
    std::erase_if(sorted[i].arrows, [&](const Sketch::Arrow& arrow) { return arrow.to <= i; });
  return sorted;
}

/// A link is implied only by a chain of links, or else the library would seem to be needed at run time only.
void drop_implied_arrows(Boxes& boxes) {
  using Set = std::bitset<kMostBoxes>;
  std::vector<Set> reached(boxes.size());
  std::vector<Set> linked(boxes.size());
  for (std::size_t i = boxes.size(); i-- > 0;) {
    for (const Sketch::Arrow& arrow : boxes[i].arrows) {
      reached[i] |= reached[arrow.to];
      if (!arrow.at_run_time) linked[i] |= linked[arrow.to];
    }
    std::erase_if(boxes[i].arrows, [&](const Sketch::Arrow& arrow) {
      return (arrow.at_run_time ? reached[i] : linked[i]).test(arrow.to);
    });
    for (const Sketch::Arrow& arrow : boxes[i].arrows) {
      reached[i].set(arrow.to);
      if (!arrow.at_run_time) linked[i].set(arrow.to);
    }
  }
}

/// Boxes of one kind that have the same arrows, in and out, become one.
Boxes merge_twins(Boxes boxes) {
  std::vector<Arrows> incoming(boxes.size());
  for (std::size_t i = 0; i < boxes.size(); ++i) {
    for (const Sketch::Arrow& arrow : boxes[i].arrows) incoming[arrow.to].push_back({i, arrow.at_run_time});
  }
  std::map<std::tuple<Sketch::Kind, Arrows, Arrows>, std::size_t> first_twin;
  std::vector<std::size_t> kept;
  for (std::size_t i = 0; i < boxes.size(); ++i) {
    const auto [twin, is_first] = first_twin.try_emplace({boxes[i].kind, incoming[i], boxes[i].arrows}, i);
    if (is_first) {
      kept.push_back(i);
    } else {
      append(boxes[twin->second].labels, boxes[i].labels);
      append(boxes[twin->second].files, boxes[i].files);
    }
  }
  for (Sketch::Box& box : boxes) std::ranges::sort(box.labels);
  return select_boxes(boxes, kept);
}

}  // namespace

Sketch make_sketch(const audit::Report& report) {
  const Boxes all = fold_modules(report);
  Boxes boxes = sort_by_need(first_boxes(all));
  const std::size_t left_out = all.size() - boxes.size();
  drop_implied_arrows(boxes);
  return {merge_twins(std::move(boxes)), left_out};
}

}  // namespace rocwheel::report
