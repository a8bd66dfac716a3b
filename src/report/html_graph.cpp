#include <array>

#include "report/layout.hpp"

namespace rocwheel::report {
namespace {

// These follow the rule for `.node text` in page.html.
constexpr double kCharacterWidth = 7.3, kLineHeight = 16, kPadding = 7;
constexpr std::size_t kLongestLine = 36, kMostLabels = 8;

struct Style {
  Sketch::Kind kind;
  std::string_view css_class, meaning;
};

constexpr std::array kStyles = {
    Style{Sketch::Kind::own, "own", "in the artifact"},
    Style{Sketch::Kind::vendored, "vendor", "a repair would bundle it"},
    Style{Sketch::Kind::outside, "outside", "stays outside; found on this machine"},
    Style{Sketch::Kind::elsewhere, "absent", "not in the artifact, nor on this machine"},
    Style{Sketch::Kind::refused, "forbidden", "forbidden by the policy"}};

/// A long name is wrapped and never cut, since names often differ only at the end.
Strings lines_of(const Sketch::Box& box) {
  Strings labels = box.labels;
  if (labels.size() > kMostLabels) {
    labels.resize(kMostLabels);
    labels.back() = fmt::format("and {} more", box.labels.size() - kMostLabels + 1);
  }
  Strings lines;
  for (const std::string& label : labels) {
    lines.emplace_back();
    for (const char c : io::printable(label)) {
      const bool starts_character = (static_cast<unsigned char>(c) & 0xC0U) != 0x80;
      if (starts_character && lines.back().size() >= kLongestLine) lines.emplace_back("  ");
      lines.back() += c;
    }
  }
  return lines;
}

Layout::Size size_of(const Sketch::Box& box) {
  const Strings lines = lines_of(box);
  const std::size_t longest = std::ranges::max(lines, {}, &std::string::size).size();
  return {static_cast<double>(longest) * kCharacterWidth + 2 * kPadding,
          static_cast<double>(lines.size()) * kLineHeight + kPadding};
}

std::string draw_box(const Sketch::Box& box, const Layout::Slot& slot, double top) {
  const double left = slot.centre - slot.size.width / 2;
  const Strings files = list_of(box.files, html_text);
  std::string svg = fmt::format(
      R"(<g class="node {}"><title>{}</title><rect x="{:.0f}" y="{:.0f}" width="{:.0f}" height="{:.0f}" rx="5"/>)",
      std::ranges::find(kStyles, box.kind, &Style::kind)->css_class, io::join(files, "\n"), left, top,
      slot.size.width, slot.size.height);
  for (const std::string& line : lines_of(box)) {
    top += kLineHeight;
    svg += fmt::format(R"(<text x="{:.0f}" y="{:.0f}">{}</text>)", left + kPadding, top, html_text(line));
  }
  return svg + "</g>\n";
}

/// Straight down to the foot of the row, then a curve to the next row, and an arrowhead if a box is there.
std::string draw_step(const Layout& layout, const Layout::Step& step) {
  const Layout::Slot& from = layout.slots[step.from];
  const Layout::Slot& to = layout.slots[step.to];
  const double foot = layout.rows[from.row].bottom;
  const double end = layout.rows[to.row].top;
  const double curve_end = to.is_lane ? end : end - 6;
  const std::string_view style = step.at_run_time ? " hidden" : "";
  std::string svg = fmt::format(
      R"(<path class="edge{0}" d="M{1:.0f} {2:.0f}V{3:.0f}C{1:.0f} {4:.0f} {5:.0f} {4:.0f} {5:.0f} {6:.0f}"/>)",
      style, from.centre, layout.rows[from.row].top + from.size.height, foot, (foot + curve_end) / 2,
      to.centre, curve_end);
  if (!to.is_lane)
    svg += fmt::format(R"(<path class="head" d="M{:.0f} {:.0f}l-3.5 -6h7z"/>)", to.centre, end);
  return svg + "\n";
}

std::string draw(const Sketch& sketch, std::string_view css_class, double width) {
  const Layout layout = lay_out(sketch, list_of(sketch.boxes, size_of), width);
  std::string svg = fmt::format(
      R"(<svg class="{0}" role="img" aria-label="dependency graph" viewBox="0 0 {1:.0f} {2:.0f}" width="{1:.0f}">)",
      css_class, layout.size.width, layout.size.height);
  for (const Layout::Step& step : layout.steps) svg += draw_step(layout, step);
  for (const Layout::Slot& slot : layout.slots) {
    if (!slot.is_lane) svg += draw_box(sketch.boxes[slot.box], slot, layout.rows[slot.row].top);
  }
  return svg + "</svg>\n";
}

std::string legend(const Sketch& sketch) {
  std::string html = R"(<p class="legend">)";
  for (const Style& style : kStyles) {
    if (has(sketch.boxes, style.kind, &Sketch::Box::kind))
      html += fmt::format(R"(<span class="{}">{}</span> )", style.css_class, style.meaning);
  }
  html +=
      "</p><p><small>A dashed arrow is a library that is opened at run time. System libraries and arrows "
      "that "
      "others imply are left out";
  if (sketch.left_out != 0)
    html += fmt::format(", and so are {} more files, for lack of room", sketch.left_out);
  return html + "; <code>--format dot</code> has every arrow.</small></p>\n";
}

}  // namespace

std::string graph_as_html(const audit::Report& report) {
  const Sketch sketch = make_sketch(report);
  if (sketch.boxes.empty()) return "";
  return legend(sketch) + draw(sketch, "wide", 1100) + draw(sketch, "narrow", 400);
}

}  // namespace rocwheel::report
